// Bundles the console. `node bundle.js FOLDER` writes its files there.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

/** The content of each file, by its name. */
export async function bundle({ minify }) {
  const { outputFiles, metafile } = await build({
    entryPoints: ["src/main.tsx", "src/logo.svg"],
    entryNames: "[name]-[hash]",
    loader: { ".woff2": "file", ".svg": "copy" },
    outdir: "bundle",
    bundle: true,
    format: "esm",
    target: "es2022",
    metafile: true,
    write: false,
    minify,
  });
  const files = new Map(outputFiles.map((file) => [basename(file.path), file.contents]));
  const named = (_, ending) => `console/${[...files.keys()].find((it) => it.endsWith(ending))}`;
  files.set("index.html", readFileSync("src/index.html", "utf8").replace(/\*(\.\w+)/g, named));
  files.set("licenses.txt", licenses(Object.keys(metafile.inputs)));
  return files;
}

/** The licences of the packages that these files are from, which must go wherever those do. */
function licenses(paths) {
  const folders = paths.flatMap(
    (path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
  );
  const texts = [...new Set(folders)].sort().flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => /^licen[cs]e/i.test(name))
      .map(
        (name) => `${folder.split("node_modules/").pop()}\n\n${readFileSync(join(folder, name))}`,
      ),
  );
  return texts.join(`\n${"-".repeat(80)}\n`);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [folder, files] = [process.argv[2], await bundle({ minify: true })];
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  for (const [name, content] of files) writeFileSync(join(folder, name), content);
}
