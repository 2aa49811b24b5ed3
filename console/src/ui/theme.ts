// Light or dark: as the system is, until the user chooses.

import { Shared } from "./shared";

const CHOICE = "wasmill.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function apply() {
  const chosen = localStorage.getItem(CHOICE) ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = chosen;
  return chosen;
}

export const theme = new Shared(apply());
system.addEventListener("change", () => theme.set(apply()));

export function switchTheme() {
  localStorage.setItem(CHOICE, theme.value === "dark" ? "light" : "dark");
  theme.set(apply());
}
