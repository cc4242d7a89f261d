// The bundles that scripts/build-javascript writes. Each item holds esbuild options, which override
// the defaults in build.js. Paths are relative to src/testcam, and `outfile` is in a `dist`
// directory beside the sources. For example:
// { entryPoints: ['a/main.ts'], outfile: 'a/dist/main.js', platform: 'node', minify: false }
module.exports = [
  {
    entryPoints: ['early', 'main'].map((name) => `output/report/templates/script/${name}.ts`),
    outdir: 'output/report/templates/script/dist',
  },
  { entryPoints: ['injected/page/observer/main.ts'], outfile: 'injected/page/dist/observer.js' },
  { entryPoints: ['injected/page/cypress/main.ts'], outfile: 'injected/page/dist/cypress.js' },
];
