// Bundles src/ into files/, which the Go package embeds.
import { build } from "esbuild";
import { readFile, rm } from "node:fs/promises";

const preactLicense = await readFile("node_modules/preact/LICENSE", "utf8");

await rm("files", { recursive: true, force: true });
await build({
  entryPoints: { app: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "files",
  bundle: true,
  minify: true,
  format: "esm",
  banner: { js: `/*! This bundle includes Preact.\n\n${preactLicense}*/` },
  logLevel: "warning",
});
