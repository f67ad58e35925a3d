// The views, in the order of their tabs. Each is offered if the question that it `needs` is.
/** @import {App} from "viewer/app.js" */
import { attentionView } from "viewer/views/attention.js";
import { attributionView } from "viewer/views/attribution.js";
import { corkboardView } from "viewer/views/corkboard.js";
import { generateView } from "viewer/views/generate.js";
import { lensView } from "viewer/views/lens.js";
import { modelView } from "viewer/views/model.js";
import { orderView } from "viewer/views/order.js";
import { patchView } from "viewer/views/patch.js";
import { stepsView } from "viewer/views/steps.js";

const VIEWS = /** @type {const} */ ([
  { name: "model", title: "The model", needs: "stack", ofText: true, build: modelView },
  { name: "attention", title: "Attention", needs: "study", ofText: true, build: attentionView },
  { name: "steps", title: "Step by step", needs: "stack", ofText: true, build: stepsView },
  { name: "generate", title: "Generate", needs: "next", ofText: true, build: generateView },
  { name: "corkboard", title: "Corkboard", needs: "example", ofText: false, build: corkboardView },
  { name: "order", title: "Word order", needs: "positions", ofText: false, build: orderView },
  { name: "lens", title: "Logit lens", needs: "lens", ofText: true, build: lensView },
  {
    name: "attribution",
    title: "Attribution",
    needs: "attribution",
    ofText: true,
    build: attributionView,
  },
  { name: "patch", title: "Patching", needs: "patch", ofText: false, build: patchView },
]);

/** Those that this page has, for this model. @param {App} app */
export const offeredViews = (app) =>
  VIEWS.filter(
    ({ needs }) =>
      app.offers(needs) && (needs !== "next" || app.about.model?.output === "next-token"),
  );
