import { cpus } from 'node:os';
import { Option } from 'commander';
import { timeCancelling } from './bench/cancel.ts';
import { compareFiles, timeScaling } from './bench/conversion.ts';
import { timeGraphs } from './bench/graph.ts';
import { raceLanguageModels } from './bench/language.ts';
import { timeRefusals } from './bench/limits.ts';
import { raceLiteRt } from './bench/litert.ts';
import { timeNeighbours } from './bench/neighbours.ts';
import { raceOperators } from './bench/operators.ts';
import type { BenchOptions } from './bench/options.ts';
import { profilePublished, racePublished } from './bench/published.ts';
import { breakDownSize } from './bench/size.ts';
import { profile, race } from './bench/speed.ts';
import { startUp, steadyMemory } from './bench/start-up.ts';
import { buildingCommand } from './build/command.ts';
import { buildPackage } from './build/package.ts';
import { fail } from './setup/shell.ts';

const SUITES: Record<string, (filters: string[], options: BenchOptions) => void | Promise<void>> = {
  speed: race,
  operators: raceOperators,
  published: racePublished,
  litert: raceLiteRt,
  profile,
  'start-up': startUp,
  memory: steadyMemory,
  files: compareFiles,
  scaling: timeScaling,
  cancel: timeCancelling,
  neighbours: timeNeighbours,
  limits: timeRefusals,
  graph: timeGraphs,
  language: raceLanguageModels,
  size: breakDownSize,
};

/** These run every case unless there is a filter. The others default to the six models of the README. */
const EXHAUSTIVE = [timeNeighbours, raceOperators, racePublished, profilePublished];

const command = buildingCommand('bench')
  .description('Times lowtorch beside its peers. docs/performance.md describes each suite.')
  .argument('[filters...]', 'parts of the names of models or cases, "headline" (the default for models) or "others"')
  .addOption(new Option('--suite <name>', 'what to measure').choices(Object.keys(SUITES)).default('speed'))
  .option('--runs <count>', 'timed runs of each side, per model', Number, 15)
  .option('--threads <count>', 'of each side', Number, 1)
  .option('--published', 'with --suite profile: profile published files')
  .option('--worker', 'run all published files in the worker')
  .option('--no-worker', 'run all published files on the calling thread')
  .option('--no-build', 'use pkg/dist as it is')
  .parse();
const options = command.opts<BenchOptions & { suite: string; build: boolean; published?: boolean }>();
if (!Number.isInteger(options.runs) || options.runs < 1) fail('--runs takes a whole number from 1 up');

if (options.build) await buildPackage(options);
console.log(`${cpus()[0]?.model}, ${cpus().length} cores, Node ${process.versions.node}`);
const suite = options.suite === 'profile' && options.published ? profilePublished : SUITES[options.suite];
const defaults = EXHAUSTIVE.some((other) => other === suite) ? [] : ['headline'];
await suite?.(command.args.length > 0 ? command.args : defaults, options);
