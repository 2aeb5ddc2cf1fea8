// Finding things on the timeline, whose events are on a canvas.
export const US = 1e6;

export const laneOf = (page, name) => page.locator(".lane:not(.group)", { hasText: name }).first();

/** Where a share of the width is on a row of the first track of that name. */
export async function pointOf(page, track, share, row = 0) {
  const lane = await laneOf(page, track).boundingBox();
  const canvas = await page.getByRole("img", { name: "Tracks", exact: true }).boundingBox();
  return [canvas.x + share * canvas.width, lane.y + 12 + 18 * row];
}

export async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 5 });
  await page.mouse.up();
}

/** The window that an address has, in microseconds. */
export function windowOf({ time }) {
  const [begin, end] = time.split("_").map((ps) => ps / US);
  return { begin, end, length: end - begin };
}

/** The names of the unpinned tracks and groups that are wholly in sight. */
export const lanesShown = (page) =>
  page.locator(".pane:not(.pinned)").evaluate((pane) => {
    const { top, bottom } = pane.getBoundingClientRect();
    const isInSight = (box) => box.top >= top - 1 && box.bottom <= bottom + 1;
    return [...pane.querySelectorAll(".lane")]
      .filter((lane) => isInSight(lane.getBoundingClientRect()))
      .map((lane) => lane.innerText.replace(/\s+/g, " "))
      .join(" ");
  });
