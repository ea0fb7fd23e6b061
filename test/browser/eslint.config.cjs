const fs = require("node:fs");
const path = require("node:path");
const js = require("@eslint/js");
const globals = require("globals");

/** Whether a file is the target, or leads to it by imports, each of which stands on one line. */
function leadsTo(file, target, seen = new Set()) {
  if (file === target) return true;
  if (seen.has(file)) return false;
  seen.add(file);
  const imports = [...fs.readFileSync(file, "utf8").matchAll(/^import .*"(.+)";$/gm)];
  return imports.some(([, name]) => leadsTo(path.resolve(file, "..", name), target, seen));
}

const noCycle = {
  create: (context) => ({
    ImportDeclaration(node) {
      if (!leadsTo(path.resolve(context.filename, "..", node.source.value), context.filename)) return;
      context.report({ node, message: "This import leads back to this file. Move what both need to a third." });
    },
  }),
};

module.exports = [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["internal/**/*.js"],
    languageOptions: { globals: globals.browser },
    plugins: { page: { rules: { "no-cycle": noCycle } } },
    rules: {
      "page/no-cycle": "error",
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Names must stay text." }))],
    },
  },
  // Tests also hold functions that run in the page.
  { files: ["test/**/*.cjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
