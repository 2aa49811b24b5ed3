// Runs before a function is compiled. It freezes all that the function can reach, so that no row can
// leave anything for a later one.
(random, log) => {
  Math.random = random;
  globalThis.console = { log: (...values) => log(values.map(String).join(" ")) };
  // These keep what they are given in the engine, where freezing does not reach.
  delete Error.prepareStackTrace;
  delete Error.stackTraceLimit;
  delete globalThis.queueMicrotask;

  // An object could not be assigned a property that its frozen prototype has, as in `error.name = "x"`.
  const errors = Object.getOwnPropertyNames(globalThis).filter((name) => name.endsWith("Error"));
  const overridable = ["Object", ...errors].map((name) => globalThis[name].prototype);
  for (const prototype of overridable) {
    for (const name of Object.getOwnPropertyNames(prototype)) {
      const { value, writable } = Object.getOwnPropertyDescriptor(prototype, name);
      if (!writable) continue;
      Object.defineProperty(prototype, name, {
        get: () => value,
        set(own) {
          Object.defineProperty(this, name, {
            value: own,
            writable: true,
            enumerable: true,
            configurable: true,
          });
        },
      });
    }
  }

  // After the global object come samples of the prototypes that no name leads to.
  const reachable = new Set([
    globalThis,
    function* () {},
    [][Symbol.iterator](),
    ""[Symbol.iterator](),
    "".matchAll(/ /g),
    new Map().keys(),
    new Set().keys(),
    [].values().drop(0),
    Iterator.from({ next() {} }),
    Iterator.concat?.(),
    Iterator.zip?.([]),
    Object.prototype.toString,
    ...overridable.flatMap((prototype) =>
      Object.getOwnPropertyNames(prototype).map((name) => prototype[name]),
    ),
  ]);
  for (const object of reachable) {
    if (Object(object) !== object) continue;
    reachable.add(Object.getPrototypeOf(Object.freeze(object)));
    for (const name of Reflect.ownKeys(object)) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(object, name);
      reachable.add(value).add(get).add(set);
    }
  }

  return {
    toDate: (millis) => new Date(millis),
    toMillis: (value) => (value instanceof Date ? value.getTime() : value),
    toEntries: (value) => (value instanceof Map ? [...value] : Object.entries(value)),
    toRows(generator) {
      const rows = [];
      let step;
      while (!(step = generator.next()).done) rows.push(step.value);
      if (typeof step.value === "string") throw new TypeError("return an array of rows, or yield each");
      for (const row of step.value ?? []) rows.push(row);
      return rows;
    },
  };
}
