import assert from 'node:assert/strict';
import { test } from 'node:test';
import { buildSync } from 'esbuild';
import { build, createServer } from 'vite';
import { answering, answerOn, imports, MODEL } from '../support/outside.ts';
import { projectNamed } from './installed.ts';
import { buildWithWebpack } from './webpack.ts';

const project = projectNamed('server');
project.copyFixture(MODEL, 'model.pt2');
project.write(
  'src/answer.js',
  `import 'lowtorch/preview'; ${imports()} export ${answering(project.path('model.pt2'))}`,
);
project.write('src/index.js', "import { answer } from './answer.js'; answer().then(console.log);");

test('importing any entry of either build starts nothing and changes no global', () => {
  project.write(
    'quiet.js',
    `const touched = [];
    process.on('worker', () => touched.push('a thread'));
    for (const name of ['Worker', 'fetch', 'WebAssembly']) {
      Object.defineProperty(globalThis, name, { get: () => touched.push(name) });
    }
    const names = Reflect.ownKeys(globalThis);
    for (const entry of ['', '/numpy', '/preview']) await import('lowtorch' + entry);
    process.on('exit', () => console.log(touched, Reflect.ownKeys(globalThis).filter((name) => !names.includes(name))));`,
  );
  assert.equal(project.node('quiet.js'), '[] []');
  assert.equal(project.node('--conditions=browser', 'quiet.js'), '[] []');
});

test('Vite renders on the server, in development and from a build', async (t) => {
  const options = { root: project.folder, logLevel: 'warn' } as const;
  const server = await createServer({ ...options, server: { middlewareMode: true, ws: false } });
  t.after(() => server.close());
  assert.equal(await (await server.ssrLoadModule('/src/answer.js')).answer(), answerOn(2));
  await build({ ...options, build: { ssr: 'src/index.js', outDir: 'vite' } });
  assert.equal(project.node('vite/index.js'), answerOn(2));
});

test('a webpack build for Node runs models', async () => {
  await buildWithWebpack(project, { mode: 'development', target: 'node' });
  project.write('dist/package.json', '{ "type": "commonjs" }');
  assert.equal(project.node('dist/main.js'), answerOn(2));
});

test('a bundle that leaves the worker behind loads, and its first call says what to do', () => {
  const contents = `import 'lowtorch/preview'; ${imports()} convert('model.pt2').catch((error) => console.log(error.message));`;
  const stdin = { contents, resolveDir: project.folder };
  buildSync({ stdin, bundle: true, platform: 'node', outfile: project.path('bare.cjs'), logLevel: 'error' });
  assert.match(project.node('bare.cjs'), /leave the package lowtorch out of the bundle/);
});
