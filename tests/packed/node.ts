import assert from 'node:assert/strict';
import { test } from 'node:test';
import { answering, answerOn, imports, MODEL } from '../support/outside.ts';
import { installed, projectNamed } from './installed.ts';

const EXPORTS =
  'InferenceSession,LowtorchError,Tensor,cast,convert,convertToStream,default,env,inspect,inspectWeights,verify';
/** As Node was before 20.19. */
const WITHOUT_REQUIRE_OF_MODULES = '--no-experimental-require-module';

const project = projectNamed('node');
project.copyFixture(MODEL, 'model.pt2');

test('Node imports it, and it exports only the public API', () => {
  const report = "console.log(await answer(), Object.keys(await import('lowtorch')).join());";
  project.write('main.js', imports() + answering('model.pt2') + report);
  assert.equal(project.node('main.js'), `${answerOn(2)} ${EXPORTS}`);
});

test('Node requires it, and errors are recognised across import and require', () => {
  project.write(
    'main.cjs',
    `const { convert, InferenceSession, LowtorchError, Tensor } = require('lowtorch');
    const { readNpy, writeNpy } = require('lowtorch/numpy');
    require('lowtorch/preview');
    ${answering('model.pt2')}
    import('lowtorch').then(async (imported) => {
      const error = await imported.convert(new Uint8Array(8)).catch((error) => error);
      console.log(await answer(), error instanceof LowtorchError, new Error() instanceof LowtorchError);
      console.log(Object.keys(require('lowtorch')).filter((name) => name !== '__esModule').sort().join());
      console.log(imported.convert === convert ? 'one copy' : 'two copies');
    });`,
  );
  const expected = `${answerOn(2)} true false\n${EXPORTS}`;
  assert.equal(project.node('main.cjs'), `${expected}\none copy`);
  assert.equal(project.node(WITHOUT_REQUIRE_OF_MODULES, 'main.cjs'), `${expected}\ntwo copies`);
});

test("a worker thread of the user's own uses it", () => {
  project.write('worker.js', `${imports()} ${answering('model.pt2')} console.log(await answer());`);
  assert.equal(project.node('--eval', "new (require('node:worker_threads').Worker)('./worker.js')"), answerOn(2));
});

test('its command is installed', () => {
  const command = installed.path('node_modules/.bin/lowtorch');
  project.run(command, 'convert', 'model.pt2', '-o', 'model.onnx');
  assert.equal(JSON.parse(project.run(command, 'inspect', 'model.onnx', '--json')).format, 'onnx');
});
