import { remembered, Store } from "./store";

type Theme = "light" | "dark";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function wanted(choice = remembered("localStorage", "theme")): Theme {
  if (choice === "light" || choice === "dark") return choice;
  return systemIsDark.matches ? "dark" : "light";
}

export const theme = new Store(wanted());
const colors = new Map<string, string>();

function apply(next: Theme) {
  document.documentElement.dataset.theme = next;
  colors.clear();
  theme.value = next;
}

export function toggleTheme() {
  apply(wanted(remembered("localStorage", "theme", theme.value === "dark" ? "light" : "dark")));
}

/** The value of a variable of styles/base.css, for drawing on a canvas. */
export function color(name: string): string {
  let value = colors.get(name);
  if (value === undefined) {
    value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
    colors.set(name, value);
  }
  return value;
}

/** In the order of the server's step_part. */
export const PARTS = [
  "input",
  "compute",
  "communication",
  "compile",
  "checkpoint",
  "other",
  "idle",
];

const TINT_COUNT = 8;

/** The variable that an event is drawn in: its part's if that is a kind of waiting, else by name. */
export function tintOf(name: string, part = "other"): string {
  if (!["compute", "other", "idle"].includes(part)) return `tint-${part}`;
  let hash = 0;
  for (const letter of name.replace(/\d+/g, "")) hash = (hash * 31 + letter.charCodeAt(0)) % 65521;
  return `tint-${hash % TINT_COUNT}`;
}

systemIsDark.addEventListener("change", () => apply(wanted()));
apply(theme.value);
