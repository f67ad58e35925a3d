// One picture of the whole model.
import { introduction } from "viewer/dom.js";

export const modelView = async () => introduction("The model", "Each token passes up the stack.");
