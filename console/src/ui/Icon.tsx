// Outlines on a grid of 16.

const PATHS = {
  query: "M3 4.5 6.5 8 3 11.5M8.5 11.5H13",
  flows: "M1.5 6.25h3.5v3.5H1.5zM11 2h3.5v3.5H11zM11 10.5h3.5V14H11zM5 8h3m3-4.25H8v8.5h3",
  functions: "M12 2.5c-2.3-.6-3.2.5-3.6 2.6l-1 5.8c-.4 2.1-1.3 3.2-3.6 2.6M5.2 6.8h6",
  marketplace: "M8 1.7 13.7 4.8v6.4L8 14.3 2.3 11.2V4.8zM2.5 5 8 8l5.5-3M8 8v6",
  errors: "M8 2.2 14.3 13.3H1.7zM8 6.5v3M8 11.4v.1",
  stream:
    "M1.5 5.5c2.2-2.6 4.3 2.6 6.5 0s4.3 2.6 6.5 0M1.5 10.5c2.2-2.6 4.3 2.6 6.5 0s4.3 2.6 6.5 0",
  table: "M2 3h12v10H2zM2 6.5h12M6.3 6.5V13",
  topic: "M1.5 5h13v6h-13zM4.75 5v6M8 5v6M11.25 5v6",
  connector: "M5.8 1.5v3M10.2 1.5v3M3.8 4.5h8.4V7a4.2 4.2 0 0 1-8.4 0zM8 11.2v3.3",
  chart: "M2 2v12h12M4.5 10.5l3-3.5 2.2 2L14 4",
  play: "M4.5 2.8 13 8l-8.5 5.2z",
  pause: "M5.5 3v10M10.5 3v10",
  stop: "M3.8 3.8h8.4v8.4H3.8z",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5 6.5 12 13 4.5",
  link: "M6.5 9.5l3-3M7 4.5 8.3 3.2a3.2 3.2 0 0 1 4.5 4.5L11.5 9M9 11.5 7.7 12.8a3.2 3.2 0 0 1-4.5-4.5L4.5 7",
  upload: "M8 10.5v-8M4.8 5.5 8 2.3l3.2 3.2M2.5 10.5v3h11v-3",
  download: "M8 2.5v8M4.8 7.3 8 10.5l3.2-3.2M2.5 10.5v3h11v-3",
  edit: "M2.5 13.5l.7-3.2 7.8-7.8L13.5 5l-7.8 7.8z",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.4 10.4 14 14",
  shield: "M8 1.7 13.3 3.5V8c0 3-2.3 5.2-5.3 6.3C5 13.2 2.7 11 2.7 8V3.5zM5.7 7.9l1.7 1.7 3-3.3",
  key: "M5 7.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M7.2 8.4 13 2.6M10.8 4.8l2 2",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5h4.8M8 8h6M8 11h4.8",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
