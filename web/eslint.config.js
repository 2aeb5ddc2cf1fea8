// Run from the repository's root, so that it covers the tests too: see make/web.mk.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  ...typescript.configs.strictTypeChecked.map((config) => ({
    ...config,
    files: ["web/src/**/*.{ts,tsx}"],
  })),
  {
    files: ["web/src/**/*.{ts,tsx}"],
    languageOptions: { parserOptions: { project: "tsconfig.json" } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "no-restricted-syntax": [
        "error",
        {
          selector: ":matches(Identifier, JSXIdentifier)[name=/(inner|outer|Adjacent)HTML$/i]",
          message: "Names from a profile must stay text.",
        },
      ],
    },
  },
];
