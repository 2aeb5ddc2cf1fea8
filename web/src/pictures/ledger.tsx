// A step as one bar, split among its owners, above the step that is expected once it is mended.
import { milliseconds, percent, plural } from "../format";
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

/** The owner that is blamed has the verdict's colour. Others of one part share its, in shades. */
function ownersOf(result: Result, tint: string) {
  const rows = rowsOf(result, "ledger");
  return rows.map((row, index) => {
    const colorOf = (one: Row) => (one.blamed ? tint : textIn(one, "part"));
    const shade = row.blamed
      ? 0
      : rows.filter((other, at) => (at < index || other.blamed) && colorOf(other) === colorOf(row))
          .length;
    return {
      name: textIn(row, "owner"),
      ms: numberIn(row, "ms_per_step"),
      share: numberIn(row, "percent"),
      largest: result.shorten(textIn(row, "largest")),
      fill: `color-mix(in srgb, var(--${colorOf(row)}) ${Math.max(25, 100 - 25 * shade)}%, var(--surface))`,
    };
  });
}

function Mended({ finding, title, paceMs }: { finding?: Row; title: string; paceMs: number }) {
  const mendedMs = numberIn(finding, "mended_ms");
  if (mendedMs <= 0 || mendedMs >= paceMs * (1 - LEAST_LISTED_PERCENT / 100)) return null;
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
        {title}
        {finding?.host && ` on ${finding.host}`}
        {where && " in "}
        {where && <code>{where}</code>}: {finding?.prediction === "estimate" && "about "}
        {milliseconds(paceMs - mendedMs)} less
      </p>
    </>
  );
}

interface Props {
  result: Result;
  /** These two are the verdict's. */
  title: string;
  tint: string;
  hosts: number;
}

export function LedgerPicture({ result, title, tint, hosts }: Props) {
  const owners = ownersOf(result, tint);
  if (owners.length === 0) return null;
  const paceMs = sum(owners, ({ ms }) => ms);
  const small = owners.filter(({ share }) => share < LEAST_LISTED_PERCENT);
  const hints = rowsOf(result, "hints").map(
    (row) => `${percent(numberIn(row, "percent"))} of the time: ${textIn(row, "hint")}`,
  );
  return (
    <Card title="Who owns a step's time" hint={hosts > 1 && `the mean of ${plural(hosts, "host")}`}>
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
        <Mended finding={rowsOf(result, "causes")[0]} title={title} paceMs={paceMs} />
      </div>
      <Notes items={[...hints, ...result.notes]} />
    </Card>
  );
}
