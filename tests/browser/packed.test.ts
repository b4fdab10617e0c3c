// The tarball of `npm pack`, installed in a project outside the checkout.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { build, createServer } from 'vite';
import { root } from '../../scripts/setup/shell.ts';
import { launch } from '../support/chromium.ts';
import { fixtures, temporaryFolder } from '../support/fixtures.ts';
import { serve } from '../support/server.ts';

const project = temporaryFolder();
const run = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: project, encoding: 'utf8' });
const write = (name: string, text: string) => writeFileSync(join(project, name), text);

// A copy without scripts, since packing would build again while other tests read pkg/dist.
const staged = temporaryFolder();
const { scripts: _, ...manifest } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
writeFileSync(join(staged, 'package.json'), JSON.stringify(manifest));
cpSync(join(root, 'pkg'), join(staged, 'pkg'), { recursive: true });
write('package.json', '{ "type": "module" }');
run('npm', 'install', '--offline', '--no-audit', `./${run('npm', 'pack', '--silent', staged).trim()}`);
mkdirSync(join(project, 'public'));
copyFileSync(join(fixtures, 'api/markup.pt2'), join(project, 'public/model.pt2'));

const ANSWER = '2,3,4';
const usage = (from: string, model: string) => `
  import { convert, InferenceSession, Tensor } from '${from}';
  export async function answer() {
    const session = await InferenceSession.create((await convert('${model}')).onnx);
    const outputs = await session.run({ x: new Tensor('float32', new Float32Array([1, 2, 3]), [3]) });
    return Object.values(outputs).map((tensor) => tensor.data.join()).join();
  }`;

/** A page that works out the answer twice: by itself, and in a worker of its own. It has a preview too. */
function writeSite(name: string, from: string, preview: string): void {
  write(`${name}-usage.js`, usage(from, '/model.pt2'));
  write(`${name}-worker.js`, `import { answer } from './${name}-usage.js'; answer().catch(String).then(postMessage);`);
  write(
    `${name}.html`,
    `<lowtorch-preview src="/model.pt2" tab="graph"></lowtorch-preview>
    <script type="module">
      import '${preview}';
      import { answer } from './${name}-usage.js';
      new Worker(new URL('./${name}-worker.js', import.meta.url), { type: 'module' }).onmessage = async ({ data }) =>
        document.body.append(Object.assign(document.createElement('output'), { value: data + ' ' + await answer().catch(String) }));
    </script>`,
  );
}
writeSite('plain', './node_modules/lowtorch/pkg/dist/browser.js', './node_modules/lowtorch/pkg/dist/preview.js');
writeSite('index', 'lowtorch', 'lowtorch/preview');

const browser = await launch();
after(() => browser.close());

async function checkSite(url: string): Promise<void> {
  const page = await browser.newPage();
  await page.goto(url);
  assert.equal(await page.locator('body > output').innerText(), `${ANSWER} ${ANSWER}`);
  await page.locator('.graph-canvas svg').getByText('<img').first().waitFor();
  await page.close();
}

test('the package holds no path of the machine that built it', () => {
  const dist = join(project, 'node_modules/lowtorch/pkg/dist');
  for (const file of readdirSync(dist).filter((name) => name.includes('.'))) {
    const content = readFileSync(join(dist, file));
    assert.ok(!content.includes(root) && !content.includes(`${homedir()}/.`), file);
  }
});

test('Node imports it, and it exports only the public API', () => {
  write(
    'main.js',
    `${usage('lowtorch', 'public/model.pt2')} console.log(await answer(), Object.keys(await import('lowtorch')).join());`,
  );
  const names = 'InferenceSession,LowtorchError,Tensor,cast,convert,convertToStream,inspect,inspectWeights';
  assert.equal(run(process.execPath, 'main.js'), `${ANSWER} ${names}\n`);
});

test('its command is installed', () => {
  const command = join(project, 'node_modules/.bin/lowtorch');
  run(command, 'convert', 'public/model.pt2', '-o', 'model.onnx');
  assert.equal(JSON.parse(run(command, 'inspect', 'model.onnx', '--json')).format, 'onnx');
});

test('its types check, and catch mistakes', () => {
  const mistakes = `
    import 'lowtorch/preview';
    document.createElement('lowtorch-preview').tab = 'graph';
    // @ts-expect-error
    document.createElement('lowtorch-preview').theme = 'blue';
    // @ts-expect-error
    new Tensor('int64', new Float32Array(1));
    // @ts-expect-error
    (await convert('a.pt2', { inputs: [{ dims: ['batch', 3] }, { value: 1 }] })).report.opset.length;`;
  write('typed.ts', usage('lowtorch', 'model.pt2') + mistakes);
  run(
    join(root, 'node_modules/.bin/tsc'),
    '--noEmit',
    '--strict',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    'typed.ts',
  );
});

test('a plain module script and its worker use it', async (t) => {
  const server = await serve(project, join(project, 'public'));
  t.after(server.close);
  await checkSite(`${server.url}plain.html`);
});

test('a Vite build and its worker use it', async (t) => {
  await build({ root: project, logLevel: 'warn' });
  const server = await serve(join(project, 'dist'));
  t.after(server.close);
  await checkSite(server.url);
});

test("Vite's development server and its worker use it", async (t) => {
  const server = await createServer({ root: project, logLevel: 'warn', server: { host: '127.0.0.1', port: 0 } });
  t.after(() => server.close());
  await checkSite((await server.listen()).resolvedUrls?.local[0] as string);
});
