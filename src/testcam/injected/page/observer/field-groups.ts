// Recognizes a one-time code or a card number that is split over several inputs.
import { type FieldLabels, getAdjacentText } from './field-labels';
import { canBeCode, classifyDescription, FieldKind, isCardNumber } from './field-patterns';

const MIN_SEGMENT_COUNT = 4;
const MAX_SEGMENT_COUNT = 12;
const MAX_SEGMENT_LENGTH = 6;
const MAX_WRAPPER_DEPTH = 5;
/** With more single-character inputs than this around it, a row is part of a grid, as in a puzzle. */
const MAX_NEARBY_BOX_COUNT = 16;

/** Returns whether `input` is meant for, or holds, only a few characters. */
function canBeSegment(input: HTMLInputElement): boolean {
  if (!/^(text|tel|number|password)$/.test(input.type)) return false;
  return (
    (input.maxLength > 0 && input.maxLength <= MAX_SEGMENT_LENGTH) ||
    input.size <= MAX_SEGMENT_LENGTH ||
    input.type === 'tel' ||
    input.inputMode === 'numeric' ||
    /^(.|\d{0,3}\d)$/.test(input.value)
  );
}

/** Caches its results, so an instance is valid only until the DOM or a value changes. */
export class FieldGroups {
  readonly #labels: FieldLabels;
  readonly #kindsByContainer = new Map<Element, Map<Element, FieldKind> | null>();
  readonly #segmentsByInput = new Map<Element, HTMLInputElement[]>();

  constructor(labels: FieldLabels) {
    this.#labels = labels;
  }

  /** Returns the kind of the value of which `input` holds a segment. */
  classifySegment(input: HTMLInputElement): FieldKind {
    if (!canBeSegment(input)) return FieldKind.Ordinary;
    let container = input.parentElement;
    for (let depth = 0; container && depth < MAX_WRAPPER_DEPTH; depth++) {
      if (!this.#kindsByContainer.has(container)) {
        this.#kindsByContainer.set(container, this.#classifyContainer(container));
      }
      const kinds = this.#kindsByContainer.get(container);
      if (kinds) return kinds.get(input) ?? FieldKind.Ordinary;
      container = container.parentElement;
    }
    return FieldKind.Ordinary;
  }

  /** Returns the code or card number of which `input` holds a segment, or '' if it is incomplete. */
  joinSegments(input: HTMLInputElement): string {
    if (!this.classifySegment(input)) return '';
    const values = this.#segmentsByInput.get(input)!.map(({ value }) => value);
    return values.every(Boolean) ? values.join('') : '';
  }

  /** Returns the kind of each segment in `container`, or null if it has too few inputs for a group. */
  #classifyContainer(container: Element): Map<Element, FieldKind> | null {
    const inputs = [...container.querySelectorAll<HTMLInputElement>('input:not([type=hidden])')];
    if (inputs.length < MIN_SEGMENT_COUNT) return null;
    const kinds = new Map<Element, FieldKind>();
    for (const segments of this.#splitIntoGroups(inputs)) {
      if (segments.length > MAX_SEGMENT_COUNT) continue;
      const kind = this.#classifyGroup(container, segments);
      for (const segment of segments) {
        kinds.set(segment, kind);
        this.#segmentsByInput.set(segment, segments);
      }
    }
    return kinds;
  }

  /** Returns the runs of `inputs` in which only the first has a name of its own. */
  #splitIntoGroups(inputs: HTMLInputElement[]): HTMLInputElement[][] {
    const groups: HTMLInputElement[][] = [];
    let group: HTMLInputElement[] | null = null;
    for (const input of inputs) {
      if (group && this.#isContinuation(input, group.at(-1)!)) group.push(input);
      else if (canBeSegment(input)) groups.push((group = [input]));
      else group = null;
    }
    return groups.filter((segments) => segments.length >= MIN_SEGMENT_COUNT);
  }

  #isContinuation(input: HTMLInputElement, previous: HTMLInputElement): boolean {
    if (input.maxLength === 1 && previous.maxLength === 1) return true;
    if (input.type !== previous.type || (input.value && !canBeSegment(input))) return false;
    // A segment is named by its index, as in "Digit 2" or `code[]`, or not at all.
    return [input.name, input.placeholder, this.#labels.getLabel(input) || getAdjacentText(input)]
      .filter((text) => /\p{L}{2}/u.test(text))
      .every((text) => /\d|\[]|digit|^x+$/i.test(text));
  }

  #classifyGroup(container: Element, segments: HTMLInputElement[]): FieldKind {
    const description = [
      this.#labels.describeGroup(container, segments[0]),
      ...segments.map((segment) => this.#labels.describeField(segment)),
    ].join(' | ');
    const kind = classifyDescription(description);
    if (kind === FieldKind.CardNumber || kind === FieldKind.Code) return kind;
    if (isCardNumber(segments.map(({ value }) => value).join(''))) return FieldKind.CardNumber;
    if (!canBeCode(description) || segments.some(({ value }) => value.length > 1)) {
      return FieldKind.Ordinary;
    }
    if (/code|pin\b|pin\d|digit|token/i.test(description)) return FieldKind.Code;
    // A row of single-character boxes is a code in any language, unless it is part of a grid.
    const surroundings = container.parentElement?.parentElement ?? container;
    const isGrid = surroundings.querySelectorAll('[maxlength="1"]').length > MAX_NEARBY_BOX_COUNT;
    return segments[1].maxLength === 1 && !isGrid ? FieldKind.Code : FieldKind.Ordinary;
  }
}
