// Writes the bundles that bundles.js lists. With --check, writes nothing, and exits with status 1
// if a committed bundle differs from the build of its sources.
const fs = require('node:fs');
const path = require('node:path');
const esbuild = require('esbuild');
const bundles = require('./bundles.js');

const DEFAULT_OPTIONS = {
  absWorkingDir: path.resolve(__dirname, '../../src/testcam'),
  bundle: true,
  minify: true,
  target: 'es2022',
  write: false,
};

const isCheckOnly = process.argv.includes('--check');
for (const options of bundles) {
  for (const file of esbuild.buildSync({ ...DEFAULT_OPTIONS, ...options }).outputFiles) {
    if (fs.existsSync(file.path) && fs.readFileSync(file.path, 'utf8') === file.text) continue;
    if (isCheckOnly) {
      console.error(`${path.relative('.', file.path)} is stale. Run scripts/build-javascript.`);
      process.exitCode = 1;
    } else {
      fs.mkdirSync(path.dirname(file.path), { recursive: true });
      fs.writeFileSync(file.path, file.text);
    }
  }
}
