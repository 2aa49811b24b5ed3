// A function's signatures and their docs.

import type { Overload } from "../api/entities";
import { Sql } from "../sql/Sql";
import { Markdown } from "../ui/Markdown";

export function Signatures({ overloads }: { overloads: Overload[] }) {
  const byDocs = new Map<string, string[]>();
  for (const { description, signature } of overloads) {
    byDocs.set(description, [...(byDocs.get(description) ?? []), signature]);
  }
  return (
    <>
      {[...byDocs].map(([docs, signatures]) => (
        <div class="signature" key={docs}>
          <Sql text={signatures.join("\n")} />
          <Markdown text={docs} />
        </div>
      ))}
    </>
  );
}
