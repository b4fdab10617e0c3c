// Installs the packed package where people run it, and converts and runs a model in each place.

import assert from 'node:assert/strict';
import { packAsBuilt } from '../../scripts/build/tarball.ts';
import { ISOLATION_HEADERS } from '../../scripts/isolation.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { answering, answerOn, imports, MODEL, Project } from '../support/outside.ts';
import { serveWith } from '../support/server.ts';
import { runChecks } from './checks.ts';
import { checkNext, NEXT_PACKAGES } from './places/next.ts';
import { inWebKit } from './places/webkit.ts';

const RUNTIMES = {
  deno: ['deno@2.9.6', 'run', '--allow-read', '--allow-env', '--allow-sys'],
  bun: ['bun@1.5.0', 'run'],
};

export async function run(filters: string[]): Promise<number> {
  const tarball = packAsBuilt(temporaryFolder());
  function projectWith(...packages: string[]): Project {
    const project = new Project();
    project.run('npm', 'install', '--no-audit', '--no-fund', tarball, ...packages);
    project.copyFixture(MODEL, 'model.pt2');
    return project;
  }

  const checks: Record<string, () => Promise<string>> = {};
  for (const [name, [wanted = '', ...args]] of Object.entries(RUNTIMES)) {
    checks[name] = async () => {
      const project = projectWith(wanted);
      project.write('main.js', `${imports()} ${answering('model.pt2')} console.log(await answer());`);
      const program = project.path(`node_modules/.bin/${name}`);
      assert.equal(project.run('timeout', '120', program, ...args, 'main.js').trim(), answerOn(2));
      return `${wanted}, on two threads`;
    };
  }
  for (const bundler of ['turbopack', 'webpack']) {
    checks[`Next.js with ${bundler}`] = () => checkNext(projectWith(...NEXT_PACKAGES), bundler);
  }
  checks.WebKit = async () => {
    const project = projectWith();
    const dist = './node_modules/lowtorch/pkg/dist';
    project.write('index.html', '<!doctype html>');
    project.write('main.js', `${imports(`${dist}/browser.js`, `${dist}/numpy.js`)} export ${answering('model.pt2')}`);
    const answers = [];
    for (const headers of [{}, ISOLATION_HEADERS]) {
      const server = await serveWith(headers, [project.folder]);
      const script = "import('./main.js').then(async ({ answer }) => [await answer(), typeof SharedArrayBuffer])";
      const [answer, sharing] = (await inWebKit(server.url, script).finally(server.close)) as string[];
      assert.equal(answer, answerOn(sharing === 'function' ? 2 : 1));
      answers.push(answer);
    }
    return answers.join(', and isolated ');
  };
  return runChecks(Object.entries(checks), filters);
}
