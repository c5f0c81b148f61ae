// A piece of others' work in the binaries, and the file that lists them all.

/**
 * @typedef {object} Component
 * @property {string} name With its version, where it has one.
 * @property {string} licence
 * @property {string} source Where its source can be had, which some licences want said.
 * @property {string[]} texts Its notices and licences.
 */

const RULE = "=".repeat(80);

/**
 * Texts that differ only in their white space are given once.
 *
 * @param {Component[]} components
 * @returns {{ text: string, names: Set<string> }[]}
 */
function fold(components) {
  const folded = new Map();
  for (const { name, texts } of components) {
    for (const text of texts) {
      const words = text.trim().split(/\s+/).join(" ");
      if (!folded.has(words)) {
        folded.set(words, { text, names: new Set() });
      }
      folded.get(words).names.add(name);
    }
  }
  return [...folded.values()];
}

/**
 * @param {string} target
 * @param {Component[]} components
 * @returns {string}
 */
export function noticesFile(target, components) {
  const list = components.map(({ name, licence, source }) => `${name} (${licence}) ${source}`);
  const sections = fold(components).map(({ text, names }) => {
    const heading = [...names].map((name) => `For ${name}`).join("\n");
    return `${RULE}\n${heading}\n${RULE}\n\n${text.replaceAll("\r\n", "\n").trimEnd()}`;
  });
  const opening = `hooktrace's binaries for ${target} hold this work of others.
Each line has a name, a licence and the place of the source. The notices follow.`;
  return `${[opening, list.join("\n"), ...sections].join("\n\n")}\n`;
}
