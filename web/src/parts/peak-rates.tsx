// The device's peak rates, as the user gives them. Each run's are remembered.
import { adjust, place } from "../place";
import { remembered } from "../store";
import { TextField } from "./card";

const UNITS = { peak_tflops: "TFLOP/s", peak_gbps: "GB/s" };

const storageKey = (name: string) => `${name}.${place.value.run ?? ""}`;

export function usePeakRates(): Record<string, string> {
  const here = place.use();
  const rateOf = (name: string) => here[name] ?? remembered("localStorage", storageKey(name)) ?? "";
  return Object.fromEntries(Object.keys(UNITS).map((name) => [name, rateOf(name)]));
}

export function PeakRates() {
  const rates = usePeakRates();
  return (
    <div class="controls">
      <span class="muted">The device's peak rates</span>
      {Object.entries(UNITS).map(([name, unit]) => (
        <label key={name}>
          <TextField
            inputMode="decimal"
            class="rate"
            aria-label={`The device's peak ${unit}`}
            placeholder="automatic"
            text={rates[name] ?? ""}
            onCommit={(rate) => {
              remembered("localStorage", storageKey(name), rate);
              adjust({ [name]: rate });
            }}
          />{" "}
          {unit}
        </label>
      ))}
    </div>
  );
}
