// A part of the page that is built anew whenever the state changes.
/** @import {Child} from "viewer/dom.js" */
import { orMessage, Superseded } from "viewer/app.js";
import { drawFigures } from "viewer/figure.js";
import { hideTip } from "viewer/tooltip.js";

/**
 * Runs `change`, and then puts focus, scrolling and unsent typing back, on the elements with the same `data-key`.
 * @param {HTMLElement} root
 * @param {() => void} change
 */
export function keepingPlace(root, change) {
  const keyOf = (/** @type {Element | null} */ element) => element?.getAttribute("data-key");
  const find = (/** @type {Element | null} */ like) =>
    [...root.querySelectorAll("[data-key]")].find((element) => keyOf(element) === keyOf(like));
  const focused = root.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = [...root.querySelectorAll(".drawing, .tokens, .details")].map((element) => ({
    element,
    left: element.scrollLeft,
    top: element.scrollTop,
  }));
  const boxes = /** @type {NodeListOf<HTMLInputElement>} */ (root.querySelectorAll(".field > *"));
  const drafts = [...boxes].filter((box) => box.value !== box.defaultValue);

  root.style.minHeight = `${root.offsetHeight}px`; // Or the page would jump while it is empty.
  change();
  root.style.minHeight = "";

  for (const { element, left, top } of scrolled) find(element)?.scrollTo(left, top);
  for (const draft of drafts) {
    const box = /** @type {HTMLInputElement | undefined} */ (find(draft));
    if (box?.defaultValue !== draft.defaultValue) continue;
    box.value = draft.value;
    box.setSelectionRange(draft.selectionStart, draft.selectionEnd);
  }
  for (const chosen of root.querySelectorAll('.tokens [aria-checked="true"]'))
    scrollWithin(/** @type {HTMLElement} */ (chosen));
  const successor = /** @type {HTMLElement | undefined} */ (focused && find(focused));
  if (successor && successor !== focused) successor.focus({ preventScroll: true });
}

/** Brings an element into view inside its parent, and leaves the page where it is. @param {HTMLElement} element */
function scrollWithin(element) {
  const box = /** @type {HTMLElement} */ (element.parentElement);
  const below = element.offsetTop - box.scrollTop;
  if (below < 0 || below + element.offsetHeight > box.clientHeight)
    box.scrollTop = element.offsetTop - box.clientHeight / 2;
}

export class Region {
  #latest = 0;
  #allIsStale = false;

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
  }

  /**
   * The old content stays until the new is ready, and only the latest is shown.
   * @param {() => Promise<Child[]>} build
   */
  async show(build, figuresOnly = false) {
    const turn = ++this.#latest;
    this.#allIsStale ||= !figuresOnly;
    this.root.setAttribute("aria-busy", "true");
    const built = await orMessage(build).catch((error) => {
      if (!(error instanceof Superseded)) throw error;
    });
    if (turn !== this.#latest) return;
    if (built) this.#replace(built.flatMap((node) => node || []));
    this.root.setAttribute("aria-busy", "false");
  }

  /** @param {(Node | string)[]} nodes */
  #replace(nodes) {
    hideTip();
    keepingPlace(this.root, () => {
      const fresh = document.createElement("div");
      fresh.append(...nodes);
      const [olds, news] = [this.root, fresh].map((parent) => [
        ...parent.querySelectorAll("figure"),
      ]);
      if (!this.#allIsStale && olds.length === news.length) {
        for (const [i, old] of olds.entries()) old.replaceWith(news[i]);
      } else {
        this.root.replaceChildren(...nodes);
      }
      drawFigures(this.root);
    });
    this.#allIsStale = false;
    const wanted = /** @type {HTMLElement | null} */ (this.root.querySelector("figure.wanted"));
    wanted?.scrollIntoView({ block: "center" });
    wanted?.focus({ preventScroll: true });
  }
}
