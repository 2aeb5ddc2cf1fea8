import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/views.css";
import "./styles/timeline.css";

import { render } from "preact";
import { App } from "./app";

render(<App />, document.body.appendChild(document.createElement("div")));
