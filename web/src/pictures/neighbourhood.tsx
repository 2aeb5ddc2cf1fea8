// One XLA instruction between its operands and its users, each of which leads on.
import { useMemo } from "preact/hooks";
import { cell, count } from "../format";
import { useSize } from "../hooks";
import { Card, Facts, type Fact } from "../parts/card";
import { linkTo, place } from "../place";
import type { Row } from "../replies";
import { groupBy, largest, numberIn, rowsOf, textIn, type Result } from "../tables";
import { tintOf } from "../theme";

const NODE_PITCH = 52;
const MOST_NEIGHBOURS = 200;

export const nodeLink = (row: Row) => linkTo({ ...place.value, node: textIn(row, "name") });
const namesIn = (row: Row, key: string) => textIn(row, key).split(" ").filter(Boolean);

function Node({ row }: { row: Row }) {
  return (
    <a
      class="node"
      href={nodeLink(row)}
      style={{ "--tint": `var(--${tintOf(textIn(row, "opcode"))})` }}
    >
      <strong class="clipped">{row.name}</strong>
      <span class="muted clipped">
        {row.opcode} {row.shape}
      </span>
    </a>
  );
}

/** Curves between a centred column of `count` nodes and the middle of the other side. */
function Edges({
  count: nodes,
  height,
  fansOut,
}: {
  count: number;
  height: number;
  fansOut?: boolean;
}) {
  const { ref, width } = useSize();
  const paths = Array.from({ length: nodes }, (_, index) => {
    const y = height / 2 + (index - (nodes - 1) / 2) * NODE_PITCH;
    const [from, to] = fansOut ? [height / 2, y] : [y, height / 2];
    return `M0 ${from}C${width / 2} ${from} ${width / 2} ${to} ${width - 1} ${to}m-5 -3l5 3-5 3`;
  });
  return (
    <div ref={ref} class="edges">
      <svg width={width} height={height} aria-hidden="true">
        <path d={paths.join("")} />
      </svg>
    </div>
  );
}

export function Neighbourhood({ result }: { result: Result }) {
  const rows = rowsOf(result, "instructions");
  const byName = useMemo(() => groupBy(rows, (row) => textIn(row, "name")), [rows]);
  const weight = (row: Row) =>
    numberIn(row, "flops") + namesIn(row, "operands").length * namesIn(row, "users").length;
  const centre = byName.get(place.use().node ?? "")?.[0] ?? largest(rows, weight);
  if (!centre) return null;
  const side = (key: string) =>
    namesIn(centre, key)
      .slice(0, MOST_NEIGHBOURS)
      .map((name) => byName.get(name)?.[0] ?? { name });
  const [operands, users] = [side("operands"), side("users")];
  const height = Math.max(3, operands.length, users.length) * NODE_PITCH;
  const anchor = (row: Row | undefined, text: string) =>
    row ? <a href={nodeLink(row)}>{text} </a> : text;
  const computation = textIn(centre, "computation");
  const caller = rows.find((row) => namesIn(row, "calls").includes(computation));
  const callees = namesIn(centre, "calls").map((name) =>
    anchor(
      rows.findLast((row) => row.computation === name),
      name,
    ),
  );
  const facts: Fact[] = [
    ["size", centre.bytes != null && cell(centre.bytes, "bytes")],
    ["FLOPs", centre.flops != null && cell(centre.flops, "number")],
    ["framework op", centre.op],
    ["in", computation],
    ["called by", caller && anchor(caller, textIn(caller, "name"))],
    ["calls", callees.length > 0 && callees],
    ...["operands", "users"].map((key): Fact => {
      const total = namesIn(centre, key).length;
      return [key, total > MOST_NEIGHBOURS && `${MOST_NEIGHBOURS} of ${count(total)} are drawn`];
    }),
  ];
  const column = (label: string, nodes: Row[]) => (
    <div class="nodes" role="group" aria-label={label}>
      {nodes.map((row, index) => (
        <Node key={index} row={row} />
      ))}
      {nodes.length === 0 && <span class="muted">No {label.toLowerCase()}</span>}
    </div>
  );
  return (
    <Card
      title="Neighbourhood"
      hint="operands → instruction → users · click one, here or in the table, to move to it"
    >
      <div class="neighbourhood">
        {column("Operands", operands)}
        <Edges count={operands.length} height={height} />
        {column("Instruction", [centre])}
        <Edges count={users.length} height={height} fansOut />
        {column("Users", users)}
      </div>
      <Facts items={facts.filter(([, value]) => value)} />
    </Card>
  );
}
