// `npm run develop [SERVER] [PORT]` serves the console as it is in src/, bundling it for each load
// of the page, and passes all other requests to a running server.

import { createServer, request } from "node:http";
import { extname } from "node:path";
import { bundle } from "./bundle.js";

const [server = "http://127.0.0.1:8088", port = "8089"] = process.argv.slice(2);
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};
let files = new Map();

createServer(async (from, to) => {
  const { url, method, headers } = from;
  const fail = (error) => (to.headersSent ? to.destroy() : to.writeHead(502).end(error.message));
  if (url === "/") files = await bundle({ minify: false }).catch(() => new Map());
  const name = url === "/" ? "index.html" : url.replace("/console/", "");
  if (files.has(name)) {
    to.writeHead(200, { "content-type": TYPES[extname(name)] ?? "text/plain" }).end(
      files.get(name),
    );
    return;
  }
  const passed = request(server + url, { method, headers }, (answer) => {
    answer.on("error", fail).pipe(to.writeHead(answer.statusCode, answer.headers));
  });
  from.pipe(passed.on("error", fail));
  to.on("close", () => passed.destroy());
}).listen(Number(port), "127.0.0.1", () => console.log(`http://127.0.0.1:${port}`));
