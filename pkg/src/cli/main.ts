import { pipeline } from 'node:stream/promises';
import { parseArgs } from 'node:util';
import { version } from '../../../package.json';
import { invalid, LowtorchError, reasonOf } from '../error.ts';
import { type Command, type Flag, type Flags, type Repeated, UsageError } from './command.ts';
import { convertCommand } from './convert.ts';
import { parseInput } from './inputs.ts';
import { inspectCommand } from './inspect.ts';
import { jsonPieces } from './json-output.ts';
import { opsCommand } from './ops.ts';
import { runCommand } from './run.ts';
import { clearProgress, printable, showProgress, table, toJson } from './terminal.ts';
import { verifyCommand } from './verify.ts';

const COMMANDS = new Map<string, Command>([
  ['convert', convertCommand],
  ['run', runCommand],
  ['verify', verifyCommand],
  ['inspect', inspectCommand],
  ['ops', opsCommand],
]);

const COMMON_FLAGS: Record<string, Flag> = {
  json: { about: 'Print the result, or the error, as JSON' },
  help: { short: 'h', about: 'Print this help' },
};

function overview(): string[] {
  return [
    'Converts PyTorch models to ONNX, and runs them.',
    '',
    'Usage: lowtorch COMMAND [OPTIONS]',
    '',
    ...table([...COMMANDS].map(([name, { takesModel, about }]) => [takesModel ? `${name} MODEL` : name, about])),
    '',
    'MODEL is a path or a URL. "lowtorch COMMAND --help" lists the options, and "lowtorch --version" the version.',
    'Exit status: 0 for success, 1 for a refused model or a mismatch, 2 for wrong usage.',
  ];
}

function help(name: string, command: Command): string[] {
  const rows = Object.entries({ ...command.flags, ...COMMON_FLAGS }).map(([flag, { short, value, about }]) => [
    `${short ? `-${short},` : '   '} --${flag} ${value ?? ''}`,
    about,
  ]);
  const usage = `Usage: lowtorch ${name}${command.takesModel ? ' MODEL' : ''} [OPTIONS]`;
  return [`${command.about}.`, '', usage, '', ...table(rows)];
}

function parse(args: string[], command: Command) {
  const options = Object.entries({ ...command.flags, ...COMMON_FLAGS }).map(
    ([flag, { short, value, multiple = false }]) =>
      [flag, { type: value ? 'string' : 'boolean', multiple, ...(short && { short }) }] as const,
  );
  try {
    return parseArgs({ args, options: Object.fromEntries(options), allowPositionals: true });
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

async function execute([name, ...args]: string[]): Promise<Iterable<string>> {
  if (name === '--help' || name === '-h' || name === 'help') return [overview().join('\n')];
  if (name === '--version') return [version];
  if (name === undefined) throw new UsageError(`a command is missing.\n\n${overview().join('\n')}`);
  const command = COMMANDS.get(name);
  if (!command) throw new UsageError(`"${name}" is not a command. Use ${[...COMMANDS.keys()].join(', ')}.`);

  const { values, positionals } = parse(args, command);
  const { json, help: wantsHelp, input, feed, metadata, ...flags } = values;
  if (wantsHelp) return [help(name, command).join('\n')];
  const [model, extra] = command.takesModel ? positionals : ['', ...positionals];
  if (model === undefined) throw new UsageError(`${name} needs a MODEL: a path or a URL.`);
  if (extra !== undefined)
    throw new UsageError(
      `${name} did not expect the argument "${extra}".${name === 'verify' ? ' Give the converted file as --onnx FILE.' : ''}`,
    );

  const given = flags as Flags;
  const inputs = (input as string[] | undefined)?.map(parseInput);
  const options = { inputs, method: given.method, externalData: given['external-data'], onProgress: showProgress };
  const { data, lines, hasFailed } = await command
    .execute(model, options, given, { feed, metadata } as Repeated)
    .finally(clearProgress);
  if (hasFailed) process.exitCode = 1;
  return json ? jsonPieces(data) : [lines.map(printable).join('\n')];
}

async function print(pieces: Iterable<string>): Promise<void> {
  const ended = function* () {
    yield* pieces;
    yield '\n';
  };
  await pipeline(ended, process.stdout).catch((cause) => {
    // A reader such as `head` may stop early.
    if (cause.code !== 'EPIPE') throw invalid(`could not print the result: ${reasonOf(cause)}.`, { cause });
  });
}

function report(error: unknown, args: string[]): number {
  if (!(error instanceof LowtorchError || error instanceof UsageError)) throw error;
  const { code, message } = error;
  if (args.includes('--json')) console.log(toJson({ error: { code, message } }));
  const isUsage = error instanceof UsageError;
  console.error(`lowtorch: ${isUsage ? '' : `${code}: `}${message.split('\n').map(printable).join('\n')}`);
  if (isUsage && args[0]) console.error(`See "lowtorch ${COMMANDS.has(args[0]) ? `${args[0]} ` : ''}--help".`);
  return isUsage ? 2 : 1;
}

const args = process.argv.slice(2);
try {
  await print(await execute(args));
} catch (error) {
  process.exitCode = report(error, args);
}
