// JSON for testcam's Python side, whose decoder rejects text that is not well-formed Unicode.
'use strict';
// Bound at load time, because suites spy on the global JSON object.
const { parse, stringify } = JSON;

/** In JSON text: an escaped backslash, or the escape of one UTF-16 surrogate. */
const BACKSLASH_OR_SURROGATE = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;

/**
 * Replaces each lone surrogate in `json` with U+FFFD. `json` must come from `JSON.stringify`, which
 * escapes lone surrogates and writes pairs unescaped.
 * @param {string} json
 */
function replaceLoneSurrogates(json) {
  return json.replace(BACKSLASH_OR_SURROGATE, (match) => (match === '\\\\' ? match : '\\ufffd'));
}

/**
 * Returns `value` as well-formed JSON, even if a string in it was cut inside a surrogate pair.
 * @param {unknown} value
 */
function serializeJson(value) {
  return replaceLoneSurrogates(stringify(value));
}

module.exports = { parseJson: parse, replaceLoneSurrogates, serializeJson };
