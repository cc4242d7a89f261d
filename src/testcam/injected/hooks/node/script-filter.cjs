// A browser reports every script in a page to each of its clients, including testcam's observer.
// The suite would list that script in its coverage, so the relay filters those events.
'use strict';
const { parseJson } = require('./json.cjs');

/** The name of the observer's isolated world, which testcam's Python side chooses. */
const OBSERVER_WORLD = 'testcam';
const SCRIPT_EVENT = /^{"method":"(Runtime\.executionContextCreated|Debugger\.scriptParsed)"/;

class ScriptFilter {
  /**
   * The ids of the observer's contexts, by session. A destroyed context stays, because its scripts
   * can still be reported.
   * @type {Map<string, Set<number>>}
   */
  #contextIds = new Map();

  /**
   * Returns whether `message`, an event of the suite's session `sessionId`, reports a script of the
   * observer's.
   * @param {string} prefix The first bytes of `message`.
   * @param {Buffer} message
   * @param {string} sessionId
   */
  shouldHide(prefix, message, sessionId) {
    if (!SCRIPT_EVENT.test(prefix)) return false;
    const { context, executionContextId } = parseJson(message.subarray(0, -1).toString()).params;
    const contextIds = this.#contextIds.get(sessionId) || new Set();
    this.#contextIds.set(sessionId, contextIds);
    if (!context) return contextIds.has(executionContextId);
    // A page that moves to another process reuses context ids.
    if (context.name === OBSERVER_WORLD) contextIds.add(context.id);
    else contextIds.delete(context.id);
    return false;
  }

  /** @param {string} sessionId */
  removeSession(sessionId) {
    this.#contextIds.delete(sessionId);
  }
}

module.exports = { ScriptFilter };
