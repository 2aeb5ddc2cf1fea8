import { hasToken, setToken } from "../api";
import { Message } from "../parts/states";

export function TokenForm() {
  return (
    <Message title="This dashboard needs its token">
      <p>
        It is in the address that <code>stepscope serve</code> printed, or else it is the server's{" "}
        <code>STEPSCOPE_TOKEN</code>.
      </p>
      {hasToken() && (
        <p role="alert" class="failure">
          The server refused that token. Unless STEPSCOPE_TOKEN is set, each start makes a new one.
        </p>
      )}
      <form
        class="controls"
        onSubmit={(event) => {
          event.preventDefault();
          const typed = event.currentTarget.querySelector("input")?.value.trim() ?? "";
          // The whole printed address will do too.
          setToken(new URLSearchParams(/^https?:.*#(.*)/.exec(typed)?.[1]).get("token") ?? typed);
        }}
      >
        <input type="password" aria-label="Token" autofocus required pattern="[ -~]+" />
        <button class="primary">Open</button>
      </form>
    </Message>
  );
}
