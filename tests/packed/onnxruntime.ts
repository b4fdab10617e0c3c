import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { transformSync } from 'esbuild';
import { fields, graph, node, onnx, value, vector } from '../support/onnx-file.ts';
import { NODE_TYPES, projectNamed, typeCheck } from './installed.ts';

/** Of `x + w`, gives the positive part and the negation. Values are float32[batch, 2]. */
function modelWith(weightData: Parameters<typeof vector>[2]): Buffer {
  const [x, ...outputs] = ['x', 'positive', 'negated'].map((name) => value(name, ['batch', 2]));
  const nodes = [node('Add', ['x', 'w'], 'sum'), node('Relu', ['sum'], 'positive'), node('Neg', ['sum'], 'negated')];
  return onnx(graph(nodes, [x], outputs, [vector('w', 2, weightData)]));
}

const project = projectNamed('onnxruntime');
const weights = Buffer.from(new Float32Array([0.5, 3]).buffer);
project.write('model.onnx', modelWith({ 9: weights }));
project.write('split.onnx', modelWith({ 13: fields({ 1: 'location', 2: 'weights.bin' }), 14: 1 }));
project.write('weights.bin', weights);
project.lend('onnxruntime-web');

const program = readFileSync(new URL('onnxruntime-program.ts', import.meta.url), 'utf8');

function printedWith(library: string): string[] {
  const source = program.replaceAll("from 'onnxruntime-web'", `from '${library}'`);
  project.write(`${library}.ts`, source);
  typeCheck(project, '--module', 'preserve', '--skipLibCheck', ...NODE_TYPES, `${library}.ts`);
  project.write(`${library}.js`, transformSync(source, { loader: 'ts' }).code);
  return project.node(`${library}.js`).split('\n');
}

test('a program for onnxruntime-web type-checks and prints the same, once its imports are changed', () => {
  const ours = printedWith('lowtorch');
  assert.deepEqual(ours, printedWith('onnxruntime-web'));
  for (const line of ours) assert.equal(line.endsWith('"refused"'), line.startsWith('wrong'), line);
});

test('env sets the threads, targets are filled, and what lowtorch lacks is refused by name', () => {
  project.write(
    'own.js',
    `import { env, InferenceSession, Tensor } from 'lowtorch';
    const create = (options) => InferenceSession.create('model.onnx', options);
    env.wasm.wasmPaths = '/nowhere/';
    env.wasm.numThreads = 3;
    const session = await create();
    const feeds = await session.exampleInputs();
    console.log(session.threads, (await create({ threads: 1 })).threads, new Tensor('float16', [1, -2]).data.join());
    const positive = new Tensor('float32', [0, 0], [1, 2]);
    await session.run({ x: new Tensor('float32', [1, 2], [1, 2]) }, { positive });
    console.log(positive.data.join());
    for (const call of [
      () => create({ executionProviders: ['webgpu'] }),
      () => create({ preferredOutputLocation: { positive: 'gpu-buffer' } }),
      () => create({ optimizedModelFilePath: 'out.onnx' }),
      () => session.run(feeds, { terminate: true }),
      () => session.run(feeds, { activeLoraAdapters: [{}] }),
      () => session.run(feeds, { misspelt: null }),
      async () => new Tensor('complex64', [1]),
      async () => new Tensor('float32', [[1, 2]]),
      async () => new Tensor([1, 2]),
      () => session.run(feeds, ['negated'], { signal: AbortSignal.abort(new Error('stop')) }),
    ]) await call().then(() => console.log('accepted'), (error) => console.log(error.code, error.message));`,
  );
  const expected = [
    /^3 1 15360,49152$/,
    /^1.5,5$/,
    /^UNSUPPORTED .*"webgpu".*Add 'wasm'/,
    /^UNSUPPORTED .*"gpu-buffer"/,
    /^UNSUPPORTED .*optimizedModelFilePath/,
    /^UNSUPPORTED .*terminate/,
    /^UNSUPPORTED .*LoRA/,
    /^INVALID_INPUT .*"misspelt".*"positive", "negated"/,
    /^INVALID_INPUT "complex64" is not a tensor type/,
    /^INVALID_INPUT data\[0\] .* a number/,
    /^INVALID_INPUT .*a type first/,
    /stop$/,
  ];
  const lines = project.node('own.js').split('\n');
  for (const [index, pattern] of expected.entries()) assert.match(lines[index] ?? '', pattern);
});

test("each of onnxruntime-web's subpaths resolves, and those with code give the one module", () => {
  const manifest = JSON.parse(readFileSync(project.path('node_modules/onnxruntime-web/package.json'), 'utf8'));
  const paths = Object.keys(manifest.exports).map((path) => path.replace('.', 'lowtorch'));
  const modules = paths.filter((path) => !path.includes('.'));
  project.write(
    'subpaths.js',
    `import { existsSync } from 'node:fs';
    import { createRequire } from 'node:module';
    import { Tensor } from 'lowtorch';
    const { resolve } = createRequire(import.meta.url);
    console.log(${JSON.stringify(paths)}.every((path) => existsSync(resolve(path))));
    for (const path of ${JSON.stringify(modules)}) console.log((await import(path)).Tensor === Tensor);`,
  );
  assert.deepEqual(project.node('subpaths.js').split('\n'), Array(modules.length + 1).fill('true'));
});
