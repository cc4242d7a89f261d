// Matches text against the hashes that page_script.py computes. The two must normalize and hash in
// the same way.
import { MatchRule, type SecretHash, type Settings } from '../protocol';

const PREFIX_LENGTH = 4;
const CONTEXT_LENGTH = 40;
/** Setting this bit makes an ASCII letter lower case. */
const LOWER_CASE_BIT = 32;
const FNV_OFFSET_BASIS = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

/** What a searched text is, which decides the rules that can match in it. */
export const enum TextKind {
  /** The joined text of a subtree, as a prefilter: every occurrence counts. */
  Subtree,
  /** Interface text, or text from several nodes: `MatchRule.Standalone` never matches. */
  Prose,
  /** One text node, field value or attribute value. */
  Value,
}

/** Includes the no-break space, the soft hyphen and the zero-width space. */
const isWhitespace = (code: number) =>
  code <= 0x20 || (code >= 0xa0 && (code === 0xa0 || code === 0xad || code === 0x200b));

function computeDigest(text: string, start: number, length: number, rule: MatchRule): number {
  let digest = FNV_OFFSET_BASIS;
  for (let index = start, count = 0; count < length && index < text.length; index++) {
    let code = text.charCodeAt(index);
    if (rule === MatchRule.Normalized) {
      if (isWhitespace(code)) continue;
      code |= LOWER_CASE_BIT;
    }
    digest = Math.imul(digest ^ code, FNV_PRIME);
    count++;
  }
  return digest >>> 0;
}

export class SecretMatcher {
  readonly hasSecrets: boolean;
  /** Nonzero at each prefix in `#hashesByPrefix`. It is faster than the map for each character. */
  readonly #prefixTable: Uint8Array;
  readonly #hashesByPrefix = new Map<number, SecretHash[]>();
  readonly #labelPattern: RegExp;

  constructor({ secrets, labelPattern }: Pick<Settings, 'secrets' | 'labelPattern'>) {
    this.hasSecrets = secrets.length > 0;
    this.#prefixTable = new Uint8Array(this.hasSecrets ? 0x10000 : 0);
    this.#labelPattern = new RegExp(labelPattern, 'i');
    for (const hash of secrets) {
      const [prefix] = hash;
      this.#prefixTable[prefix] = 1;
      this.#hashesByPrefix.set(prefix, [...(this.#hashesByPrefix.get(prefix) ?? []), hash]);
    }
  }

  containsSecret(text: string | null, kind = TextKind.Value): boolean {
    return this.countMatches(text, kind) > 0;
  }

  countMatches(text: string | null, kind: TextKind): number {
    if (!this.hasSecrets || !text) return 0;
    const prefixTable = this.#prefixTable;
    let count = 0;
    for (let index = 0, prefix = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (isWhitespace(code)) continue;
      prefix = ((prefix << 4) ^ (code | LOWER_CASE_BIT)) & 0xffff;
      if (prefixTable[prefix]) count += this.#countMatchesOfPrefix(text, index + 1, prefix, kind);
    }
    return count;
  }

  #countMatchesOfPrefix(text: string, prefixEnd: number, prefix: number, kind: TextKind): number {
    let start = prefixEnd;
    for (let remaining = PREFIX_LENGTH; remaining && start;) {
      if (!isWhitespace(text.charCodeAt(--start))) remaining--;
    }
    return this.#hashesByPrefix
      .get(prefix)!
      .filter(
        ([, length, digest, rule]) =>
          computeDigest(text, start, length, rule) === digest &&
          this.#matchesRule(text, start, start + length, rule, kind),
      ).length;
  }

  #matchesRule(text: string, start: number, end: number, rule: MatchRule, kind: TextKind): boolean {
    if (rule === MatchRule.Exact || rule === MatchRule.Normalized) return true;
    if (kind === TextKind.Subtree) return true;
    if (/\w/.test(text.charAt(start - 1) + text.charAt(end))) return false;
    if (rule === MatchRule.WholeWord) return true;
    if (kind === TextKind.Prose) return false;
    const before = text.slice(0, start).trimEnd().slice(-CONTEXT_LENGTH);
    const after = text.slice(end).trimStart().slice(0, CONTEXT_LENGTH);
    return !/[\p{L}\d]/u.test(before + after) || this.#labelPattern.test(before);
  }
}
