import { setToken } from "../api";
import { Message } from "../parts/states";

export function TokenForm() {
  return (
    <Message title="This dashboard needs its token">
      <p>
        It is in the address that <code>stepscope serve</code> printed, or else it is the server's{" "}
        <code>STEPSCOPE_TOKEN</code>.
      </p>
      <form
        class="controls"
        onSubmit={(event) => {
          event.preventDefault();
          setToken(event.currentTarget.querySelector("input")?.value.trim() ?? "");
        }}
      >
        <input type="password" aria-label="Token" required pattern="[ -~]+" />
        <button class="primary">Open</button>
      </form>
    </Message>
  );
}
