import { type Conversion, type Verification, verify } from 'lowtorch';
import { useRef, useState } from 'preact/hooks';
import { distanceTo, useArrivals } from '../ui/arrivals.ts';
import { Card } from '../ui/Card.tsx';
import { FileButton } from '../ui/FileButton.tsx';
import { forPage } from '../ui/messages.ts';
import type { OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';
import { Errors } from './Errors.tsx';
import { type Settings, verifying } from './settings.ts';

const FILES = {
  feeds: { title: 'Inputs', otherwise: "Without a file, it uses the model's examples" },
  expected: { title: "PyTorch's outputs", otherwise: 'Without a file, it compares with the plain lowering' },
};
type Files = Partial<Record<keyof typeof FILES, File>>;

interface Props {
  model: OpenModel;
  settings: Settings;
  conversion: Conversion | undefined;
}

const OUTPUTS_IN_NAME = /out|expect|result|target/i;

/** Rounding moves the scores a little, and so may change an index or a flag where two of them nearly tie. */
function onlyTiesFlipped(
  { outputs, otherSizes }: Verification,
  { weights, precision }: Settings,
  { report }: Conversion,
): boolean {
  const isDiscrete = (name: string, at: number) => {
    const output =
      report.outputs.find((own) => own.name === name) ??
      (outputs.length === report.outputs.length ? report.outputs[at] : undefined);
    return output !== undefined && !output.type.includes('float');
  };
  const mayFlip = (all: typeof outputs) =>
    all.every(({ name, matches, shapes }, at) => matches || (!shapes && isDiscrete(name, at)));
  const isRounded = weights !== undefined || precision === 'float16';
  return isRounded && !otherSizes?.error && mayFlip(outputs) && mayFlip(otherSizes?.outputs ?? []);
}

function Verdict({
  result,
  settings,
  conversion,
}: {
  result: Verification;
  settings: Settings;
  conversion: Conversion;
}) {
  if (result.reference === 'expected' && result.outputs.some(({ shapes }) => shapes)) {
    return (
      <div class="notice warn" role="status">
        <strong>The shapes differ</strong>
        <p>
          Those outputs come from inputs of other sizes, such as another batch. Choose the .npz of their inputs too.
        </p>
      </div>
    );
  }
  if (!result.matches && onlyTiesFlipped(result, settings, conversion)) {
    return (
      <div class="notice warn" role="status">
        <strong>Some indices differ</strong>
        <p>
          Rounding flips near ties, so an output such as an argmax may change in places. No other output differs. To
          judge the scores themselves, end the model before that step.
        </p>
      </div>
    );
  }
  return (
    <div class={result.matches ? 'notice good' : 'notice bad'} role="status">
      <strong>{result.matches ? 'Match' : 'Mismatch'}</strong>
      <p>{forPage(result.summary)}</p>
    </div>
  );
}

export function Verify({ model, settings, conversion }: Props) {
  const [files, setFiles] = useState<Files>({});
  const work = useWork<Verification>([conversion, files]);
  const rows = useRef<Partial<Record<keyof Files, Element | null>>>({}).current;

  // A file that was dropped on a row is for that row. Any other goes by its name.
  useArrivals('Convert', (dropped, point) => {
    const isUnder = (role: keyof Files) => point && rows[role] && distanceTo(rows[role], point) === 0;
    const aimedAt = dropped.length === 1 ? (['feeds', 'expected'] as const).find(isUnder) : undefined;
    const taken: Files = {};
    for (const file of dropped) {
      const named = OUTPUTS_IN_NAME.test(file.name) ? 'expected' : 'feeds';
      taken[aimedAt ?? (taken[named] ? 'expected' : named)] ??= file;
    }
    setFiles({ ...files, ...taken });
    return dropped.filter((file) => !Object.values(taken).includes(file));
  });

  function start() {
    if (!conversion) return;
    const options = { ...verifying(model, settings, conversion), ...files };
    work.start((controls) => verify(model.source, { ...options, ...controls }));
  }

  const result = work.busy ? undefined : work.result;
  const button = (
    <button type="button" disabled={!conversion} onClick={start}>
      Verify the file
    </button>
  );
  return (
    <Card title="Verify" aside={button}>
      {(Object.keys(FILES) as (keyof Files)[]).map((role) => (
        <div key={role} class="row verify-file" ref={(row) => void Object.assign(rows, { [role]: row })}>
          <span>
            {FILES[role].title} <span class="muted">{files[role]?.name ?? FILES[role].otherwise}</span>
          </span>
          {files[role] && (
            <button type="button" class="quiet" onClick={() => setFiles({ ...files, [role]: undefined })}>
              Remove<span class="visually-hidden"> {FILES[role].title}</span>
            </button>
          )}
          <FileButton accept=".npz,.npy" onFiles={([file]) => setFiles({ ...files, [role]: file })}>
            Choose .npz<span class="visually-hidden"> of {FILES[role].title}</span>
          </FileButton>
        </div>
      ))}
      <Status work={work} doing="Verifying" failed="The file could not be verified" />
      {result && conversion && (
        <>
          <Verdict {...{ result, settings, conversion }} />
          <Errors errors={result.outputs} />
        </>
      )}
    </Card>
  );
}
