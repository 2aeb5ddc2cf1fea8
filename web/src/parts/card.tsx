import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface CardProps {
  title: string;
  hint?: ComponentChildren;
  controls?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, hint, controls, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <div class="card-head">
        <h2>{title}</h2>
        <span class="muted clipped spacer">{hint}</span>
        {controls}
      </div>
      {children}
    </section>
  );
}

interface ChoiceProps {
  label: string;
  value: string;
  options: readonly string[];
  onChange: (value: string) => void;
  /** The name of a first option, whose value is "". */
  none?: string;
}

/** Shows nothing where there is nothing to choose. */
export function Choice({ label, value, options, onChange, none }: ChoiceProps) {
  return options.length < 2 && none === undefined ? null : (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {none !== undefined && <option value="">{none}</option>}
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}

interface TextFieldProps {
  text: string;
  /** On Enter, or when the focus leaves. */
  onCommit: (text: string) => void;
  "aria-label": string;
  class: string;
  placeholder: string;
  inputMode?: "decimal";
}

/** What is being typed stays, however often the page is drawn meanwhile. */
export function TextField({ text, onCommit, ...attributes }: TextFieldProps) {
  const ref = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (ref.current) ref.current.value = text;
  }, [text]);
  return (
    <input
      ref={ref}
      {...attributes}
      onChange={(event) => onCommit(event.currentTarget.value.trim())}
    />
  );
}

export type Fact = readonly [name: string, value: ComponentChildren];

/** Names and values: a list, or with the class "tiles" a row of large figures. */
export function Facts({
  items,
  look = "facts",
}: {
  items: readonly Fact[];
  look?: "facts" | "tiles";
}) {
  return (
    <dl class={look}>
      {items.map(([name, value], index) => (
        <div key={index}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
