// The one tooltip. An element gets it through a `data-tip`, or through `tipAt` if it varies within.
import { clamp } from "viewer/arrays.js";
import { html } from "viewer/dom.js";

const box = html("div", { class: "tooltip", role: "tooltip", "aria-live": "polite", hidden: true });
/** @type {WeakMap<Element, (across: number, down: number) => string>} */
const varying = new WeakMap();

/** @type {(text: string, x: number, y: number) => void} */
export function showTip(text, x, y) {
  box.textContent = text;
  box.hidden = !text;
  box.style.left = "0";
  const { width, height } = box.getBoundingClientRect();
  box.style.left = `${clamp(x + 12, 4, innerWidth - width - 4)}px`;
  box.style.top = `${y + height + 24 < innerHeight ? y + 18 : y - height - 12}px`;
}

export function hideTip() {
  box.hidden = true;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {(across: number, down: number) => string} describe Of a place, each from 0 to below 1.
 */
export function tipAt(element, describe) {
  element.setAttribute("data-tip", "");
  varying.set(element, describe);
  return element;
}

/** @type {(element: Element, event: MouseEvent) => [number, number]} */
export function placeIn(element, event) {
  const { left, top, width, height } = element.getBoundingClientRect();
  const share = (/** @type {number} */ value) => clamp(value, 0, 1 - 1e-9);
  return [share((event.clientX - left) / width), share((event.clientY - top) / height)];
}

/** @param {Event} event */
const ownerOf = (event) =>
  event.target instanceof Element ? event.target.closest("[data-tip]") : null;

/** @param {PointerEvent} event */
function follow(event) {
  const owner = ownerOf(event);
  if (!owner) return hideTip();
  const text = varying.get(owner)?.(...placeIn(owner, event)) ?? owner.getAttribute("data-tip");
  showTip(text ?? "", event.clientX, event.clientY);
}

export function installTooltip() {
  document.body.append(box);
  document.addEventListener("pointermove", follow);
  document.addEventListener("pointerdown", follow);
  document.addEventListener("focusin", (event) => {
    const owner = ownerOf(event);
    if (!owner?.matches(":focus-visible")) return;
    const { left, bottom } = owner.getBoundingClientRect();
    showTip(owner.getAttribute("data-tip") ?? "", left, bottom - 10);
  });
  document.addEventListener("focusout", hideTip);
  document.addEventListener("wheel", hideTip, { passive: true });
  document.addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
}
