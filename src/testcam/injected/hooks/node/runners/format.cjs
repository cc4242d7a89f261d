// The format of the texts in a mark.
'use strict';

// Even with every character escaped, these keep a mark below testcam's limit of 1 MiB per line.
const MAX_MESSAGE_LENGTH = 20_000;
const MAX_STACK_LENGTH = 100_000;

/**
 * Returns a test's title from its non-empty `parts`.
 * @param {(string | undefined)[]} parts
 */
function joinTitle(parts) {
  return parts.filter(Boolean).join(' › ');
}

module.exports = { MAX_MESSAGE_LENGTH, MAX_STACK_LENGTH, joinTitle };
