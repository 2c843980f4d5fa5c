import { render } from "preact";
import { App } from "./app/App.tsx";
import { startRouter } from "./app/router.ts";
import { restoreTheme } from "./app/theme.ts";
import "./styles/index.css";

restoreTheme();
startRouter();
render(<App />, document.body);
