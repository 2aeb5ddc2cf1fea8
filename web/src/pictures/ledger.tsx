// A step as one bar, split among its owners, above the step that is expected once it is mended.
import { milliseconds, percent } from "../format";
import { Card } from "../parts/card";
import { Notes } from "../parts/states";
import { tipOn } from "../parts/tooltip";
import type { Row } from "../replies";
import { numberIn, rowsOf, sum, textIn, type Result } from "../tables";

const LEAST_NAMED_PERCENT = 9;
const LEAST_LISTED_PERCENT = 0.5;

/** The user's own code that a finding blames, or "". */
export function whereOf(finding: Row | undefined): string {
  const line = [finding?.file, finding?.file && finding.line].filter(Boolean).join(":");
  return [finding?.function, line].filter(Boolean).join(", ");
}

/** Owners of one part share its colour, in shades. */
function ownersOf(result: Result) {
  const rows = rowsOf(result, "ledger");
  return rows.map((row, index) => {
    const shade = rows.slice(0, index).filter(({ part }) => part === row.part).length;
    return {
      name: textIn(row, "owner"),
      ms: numberIn(row, "ms_per_step"),
      share: numberIn(row, "percent"),
      largest: result.shorten(textIn(row, "largest")),
      fill: `color-mix(in srgb, var(--${textIn(row, "part")}) ${Math.max(25, 100 - 25 * shade)}%, var(--surface))`,
    };
  });
}

function Mended({ finding, paceMs }: { finding: Row | undefined; paceMs: number }) {
  const mendedMs = numberIn(finding, "mended_ms");
  if (mendedMs <= 0 || mendedMs >= paceMs) return null;
  const where = whereOf(finding);
  return (
    <>
      <span>Once mended</span>
      <div class="ledger-bar">
        <i class="kept" style={{ width: `${(100 * mendedMs) / paceMs}%` }} />
        <i class="gained" />
      </div>
      <strong class="figure">{milliseconds(mendedMs)}</strong>
      <p class="gain">
        {milliseconds(paceMs - mendedMs)} less, from mending {textIn(finding, "cause")}
        {finding?.host && ` on ${finding.host}`}
        {where && " in "}
        {where && <code>{where}</code>}
      </p>
    </>
  );
}

export function LedgerPicture({ result }: { result: Result }) {
  const owners = ownersOf(result);
  if (owners.length === 0) return null;
  const paceMs = sum(owners, ({ ms }) => ms);
  const small = owners.filter(({ share }) => share < LEAST_LISTED_PERCENT);
  const hints = rowsOf(result, "hints").map(
    (row) => `${percent(numberIn(row, "percent"))} of the time: ${textIn(row, "hint")}`,
  );
  return (
    <Card title="Who owns a step's time">
      <div class="ledger">
        <span class="legend">
          {owners.slice(0, owners.length - small.length).map(({ name, ms, share, fill }) => (
            <span key={name}>
              <i style={{ background: fill }} />
              {name} <b>{milliseconds(ms)}</b> {percent(share)}
            </span>
          ))}
          {small.length > 0 && <span>the rest {milliseconds(sum(small, ({ ms }) => ms))}</span>}
        </span>
        <span>Now</span>
        <div class="ledger-bar">
          {owners.map(({ name, ms, share, largest, fill }) => (
            <i
              key={name}
              style={{ width: `${(100 * ms) / paceMs}%`, background: fill }}
              {...tipOn(name, () => [
                ["a step", `${milliseconds(ms)} · ${percent(share)}`],
                ...(largest ? [["largest", largest] as const] : []),
              ])}
            >
              {share >= LEAST_NAMED_PERCENT && <span class="clipped">{name}</span>}
            </i>
          ))}
        </div>
        <strong class="figure">{milliseconds(paceMs)}</strong>
        <Mended finding={rowsOf(result, "causes")[0]} paceMs={paceMs} />
      </div>
      <Notes items={[...hints, ...result.notes]} />
    </Card>
  );
}
