// How tokens and numbers are written.

/** Controls, invisible marks, those that reorder text, and what XML cannot hold. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}\uFFFE\uFFFF]/gu;
/** How the engine writes a byte that is not a whole character. */
const LONE_BYTE = /(\\x[89A-F][0-9A-F])/;

/** @param {string} text */
export function spellOut(text) {
  return text.replace(UNSEEN, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
    return { "\n": "↵", "\t": "⇥" }[character] ?? `‹U+${code}›`;
  });
}

/** A token as a label: one leading space is left out, and other spaces show. @param {string} token */
export function shown(token) {
  return spellOut(token.replace(/^ (?=\S)/, "")).replace(/\s/g, "␣") || "∅";
}

/** A token inside a sentence, which its script's direction must not reorder. @param {string} token */
export const named = (token) => `“\u2068${shown(token)}\u2069”`;
/** The same with its spaces as they are. @param {string} token */
export const quoted = (token) => `“\u2068${spellOut(token).replace(/^ /, "␣")}\u2069”`;

/** @param {string} token */
function bytesOf(token) {
  return token
    .split(LONE_BYTE)
    .flatMap((part, i) =>
      i % 2 ? parseInt(part.slice(2), 16) : [...new TextEncoder().encode(part)],
    );
}

/**
 * Names tokens that share a character after it: \xE6\x97 and \xA5 become 日(1/2) and 日(2/2).
 * @param {string[]} tokens
 */
export function joinCharacters(tokens) {
  const names = [...tokens];
  for (let first = 0; first < tokens.length; first++) {
    /** @type {number[]} */
    const bytes = [];
    for (let last = first; last < first + 12 && LONE_BYTE.test(tokens[last] ?? ""); last++) {
      bytes.push(...bytesOf(tokens[last]));
      const whole = new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));
      if (whole.includes("\uFFFD")) continue;
      for (let i = first; i <= last; i++) {
        names[i] =
          `${i === first ? whole : whole.trimStart()}(${i - first + 1}/${last - first + 1})`;
      }
      first = last;
      break;
    }
  }
  return names;
}

let digits = 6;

/** A saved page's arrays are rounded, so it claims fewer digits. @param {number} count */
export function setExactDigits(count) {
  digits = count;
}

/** @type {(text: string) => string} */
const withMinus = (text) => text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");
/** @param {number} value */
export const exact = (value) => withMinus(value === 0 ? "0" : value.toPrecision(digits));
/** @param {number} value */
export const rounded = (value, places = 2) => withMinus(value.toFixed(places));
/** @param {number} value */
export const brief = (value) => withMinus(String(Number(value.toPrecision(2))));
/** @param {number} share */
export const percent = (share) =>
  share > 0 && share < 0.0005 ? "<0.1%" : `${rounded(100 * share, 1)}%`;

/** What an encoder's layer hides, given its window. @param {number} [window] */
export const twoSidedMask = (window) =>
  window
    ? `In this layer a token sees only the ${window - 1} on either side of it.`
    : "Nothing is masked.";
