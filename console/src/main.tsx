// The frame around the pages.

import "./styles/index.css";
import { type ComponentChildren, type ComponentType, render } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import type { ServerInfo } from "./api/entities";
import { json, login, messageOf, needsLogin, setLogin } from "./api/http";
import { ErrorsPage } from "./errors/ErrorsPage";
import { FlowsPage } from "./flows/FlowsPage";
import { FunctionsPage } from "./functions/FunctionsPage";
import { LoginPage } from "./LoginPage";
import { MarketplacePage } from "./marketplace/MarketplacePage";
import { QueryPage } from "./query/QueryPage";
import { close, OpenDialog } from "./ui/Dialog";
import { useLoad } from "./ui/hooks";
import { Icon, type IconName } from "./ui/Icon";
import { Notice } from "./ui/Notice";
import { Button, Problem } from "./ui/parts";
import { link, type Parameters, route } from "./ui/route";
import { useWatched } from "./ui/shared";
import { switchTheme } from "./ui/theme";

type Page = ComponentType<{ parameters: Parameters; server: ServerInfo }>;
type Tab = [name: IconName, title: string, page: Page];

const PAGES: [Tab, ...Tab[]] = [
  ["query", "Query", QueryPage],
  ["flows", "Flows", FlowsPage],
  ["functions", "Functions", FunctionsPage],
  ["marketplace", "Marketplace", MarketplacePage],
  ["errors", "Errors", ErrorsPage],
];

/** Loading the page anew leaves nothing of the last user's in memory. */
function logOut() {
  setLogin(undefined);
  location.reload();
}

/** A bug in one page leaves the others usable. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  return error ? <Problem>This page has a bug: {messageOf(error)}</Problem> : children;
}

function Console() {
  const { page, parameters } = useWatched(route).value;
  const [current, title, Shown] = PAGES.find(([name]) => name === page) ?? PAGES[0];
  const info = useLoad(
    "info",
    (signal) => json<{ KsqlServerInfo: ServerInfo }>("info", { signal }),
    5000,
  );
  const server = info.value?.KsqlServerInfo;
  useEffect(() => {
    document.title = `${title} · wasmill`;
    return close;
  }, [title]);

  const where = server?.kafkaClusterId === "embedded" ? "Embedded topics" : server?.kafkaClusterId;
  return (
    <>
      <header class="top">
        <span class="brand">wasmill</span>
        <nav aria-label="Pages">
          {PAGES.map(([name, text]) => (
            <a key={name} href={link(name)} aria-current={name === current && "page"}>
              <Icon name={name} />
              <span>{text}</span>
            </a>
          ))}
        </nav>
        <span
          class="server"
          title={server && `wasmill ${server.wasmillVersion}, service ${server.ksqlServiceId}`}
        >
          <i class={`dot ${info.error ? "bad" : "good"}`} />
          <span>{info.error ? "No connection" : where}</span>
        </span>
        <Button
          tone="quiet"
          icon="theme"
          title="Switch between light and dark"
          onClick={switchTheme}
        />
        {login.value && <Button tone="quiet" icon="leave" title="Log out" onClick={logOut} />}
      </header>
      <div class="page">
        {server ? (
          <Guarded key={current}>
            <Shown parameters={parameters} server={server} />
          </Guarded>
        ) : (
          <Problem>{info.error}</Problem>
        )}
      </div>
      <OpenDialog />
      <Notice />
    </>
  );
}

const App = () => (useWatched(needsLogin).value ? <LoginPage /> : <Console />);

render(<App />, document.body.appendChild(document.createElement("div")));
