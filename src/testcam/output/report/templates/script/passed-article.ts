// Builds the article of a passed test on demand. A run may have too many for the page to hold.
import { createElement, getElement } from './dom';
import { getTabFragment, type Test, type View } from './model';

export function buildPassedArticle(
  test: Test,
  title: { name: string; suite: string },
): HTMLElement {
  const template = getElement<HTMLTemplateElement>('#passed');
  const article = getElement('article', template.content).cloneNode(true) as HTMLElement;
  getElement('h2', article).append(title.name);

  const { sourceLocation, isEstimated } = test.views[0]!;
  const subtitle = getElement('.subtitle', article);
  for (const text of [
    !sourceLocation?.startsWith(`${title.suite}:`) && title.suite,
    sourceLocation,
    isEstimated && 'Its time is estimated from the JUnit file',
  ]) {
    if (text) subtitle.append(createElement('span', {}, text));
  }

  const emptySection = getElement('.attempt-view', article);
  emptySection.remove();
  test.views.forEach((view, tab) => {
    if (test.views.length > 1) {
      const link = createElement('a', { href: getTabFragment(test, tab) }, view.label ?? '');
      getElement('.tabs', article).append(link);
    }
    fillSection(article.appendChild(emptySection.cloneNode(true) as HTMLElement), view);
  });
  return article;
}

function fillSection(section: HTMLElement, { video, items, earlierStepCount }: View): void {
  const list = getElement('.timeline-items', section);
  if (video) getElement('.notice', section).remove();
  if (earlierStepCount) {
    const text = `${earlierStepCount} more before these`;
    list.append(createElement('li', { className: 'earlier' }, text));
  }
  for (const { kind, text } of items) {
    const link = createElement('a', {}, createElement('span', {}, text));
    list.append(createElement('li', { className: kind }, link));
  }
  if (!items.length) list.remove();
}
