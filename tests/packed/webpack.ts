import assert from 'node:assert/strict';
import { promisify } from 'node:util';
import webpack, { type Configuration, type Stats } from 'webpack';
import type { Project } from '../support/outside.ts';

/** Builds src/index.js into dist. The only warnings allowed are about sizes, which any wasm sets off. */
export async function buildWithWebpack(project: Project, configuration: Configuration): Promise<void> {
  const build = promisify<Configuration, Stats | undefined>(webpack);
  const { errors, warnings } =
    (
      await build({
        context: project.folder,
        ...configuration,
        output: { path: project.path('dist'), ...configuration.output },
      })
    )?.compilation ?? assert.fail();
  const problems = [...errors, ...warnings.filter(({ name }) => !/SizeLimit|NoAsyncChunks/.test(name))];
  assert.deepEqual(problems.map(String), []);
}
