// Arithmetic on video times, which are in seconds and exact to the millisecond.

/** Less than half a millisecond. It absorbs floating-point error when two times are compared. */
export const TIME_TOLERANCE_S = 0.0004;
/** In a shorter range, tenths of a second would not distinguish the steps. */
const MIN_DURATION_FOR_TENTHS_S = 2;

export interface TimeRange {
  start: number;
  end: number;
}

export function clampToRange(value: number, min: number, max: number): number {
  return Math.max(min, Math.min(value, max));
}

export function roundToMillisecond(time: number): number {
  return Number(time.toFixed(3));
}

export function sleepFor(durationMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, durationMs));
}

/** Returns the index of the frame that is displayed at `time`. `frameTimes` is sorted. */
export function findFrameIndex(frameTimes: number[], time: number): number {
  let low = 0;
  let high = frameTimes.length - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (frameTimes[middle]! <= time + TIME_TOLERANCE_S) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Formats `time` as minutes and seconds since the start of the range. */
export function formatTimecode(time: number, { start, end }: TimeRange): string {
  const digitCount = end - start < MIN_DURATION_FOR_TENTHS_S ? 2 : 1;
  const unitsPerSecond = 10 ** digitCount;
  const units = Math.floor((time - start + TIME_TOLERANCE_S) * unitsPerSecond);
  const minutes = Math.floor(units / (60 * unitsPerSecond));
  const seconds = (units % (60 * unitsPerSecond)) / unitsPerSecond;
  return `${minutes}:${seconds.toFixed(digitCount).padStart(digitCount + 3, '0')}`;
}
