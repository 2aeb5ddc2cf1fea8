// Usage: node bundle.mjs FOLDER. Makes index.html and policy.txt there, with its node_modules.
// Everything is inline, so the page works at any path and also as a saved report.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { argv } from "node:process";
import { fileURLToPath } from "node:url";

const source = fileURLToPath(new URL("src", import.meta.url));
const folder = resolve(argv[2]);
const packages = join(folder, "node_modules");
const esbuild = createRequire(join(folder, "package.json"))("esbuild");

const { outputFiles } = await esbuild.build({
  entryPoints: [join(source, "main.tsx")],
  nodePaths: [packages],
  outdir: folder,
  bundle: true,
  minify: true,
  write: false,
  target: "es2022",
});
const output = (suffix) => outputFiles.find((file) => file.path.endsWith(suffix)).text;
const licence = (name) => `/* ${name}\n${readFileSync(join(packages, name, "LICENSE"))}*/\n`;
const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const script = (licence("preact") + licence("uplot") + output(".js")).replaceAll("\r", "");
const style = output(".css");
const policy = [
  "default-src 'none'",
  `script-src ${hash(script)}`,
  `style-src ${hash(style)}`,
  "img-src data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");

const pieces = {
  policy: `<meta http-equiv="Content-Security-Policy" content="${policy}" />`,
  style: `<style>${style}</style>`,
  script: `<script>${script}</script>`,
};
const template = readFileSync(join(source, "index.html"), "utf8");
const page = template.replace(/<!--(policy|style|script)-->/g, (_, name) => pieces[name]);
writeFileSync(join(folder, "index.html"), page);
writeFileSync(join(folder, "policy.txt"), policy);
