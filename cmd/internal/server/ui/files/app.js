import { signOut } from "./api.js";
import { fill, h, navigate } from "./dom.js";
import { flowsPage } from "./flows.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";

const main = document.querySelector("main");
let leaving;

function route() {
  leaving?.abort();
  leaving = new AbortController();
  const [, section, id] = location.pathname.split("/");
  for (const link of document.querySelectorAll(".bar nav a")) link.ariaCurrent = link.pathname === "/" + section ? "page" : null;
  if (!section) flowsPage(main, leaving.signal);
  else if (section !== "runs") fill(main, h("p.card.empty", null, "There is no such page."));
  else if (id) runPage(main, leaving.signal, decodeURIComponent(id));
  else runsPage(main, leaving.signal);
}

addEventListener("popstate", () => { route(); main.focus({ preventScroll: true }); });
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([download])");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  navigate(link.href);
  scrollTo(0, 0);
});

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
});
document.getElementById("signout").addEventListener("click", () => signOut().then(() => location.assign("/signin")));

route();
