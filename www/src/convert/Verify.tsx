import { type Conversion, type Verification, verify } from 'lowtorch';
import { useLayoutEffect, useState } from 'preact/hooks';
import { Card } from '../ui/Card.tsx';
import { FileButton } from '../ui/FileButton.tsx';
import type { OpenModel } from '../ui/model.ts';
import { Status } from '../ui/Status.tsx';
import { useWork } from '../ui/work.ts';
import { Errors } from './Errors.tsx';
import type { Settings } from './settings.ts';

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

export function Verify({ model, settings, conversion }: Props) {
  const [files, setFiles] = useState<Files>({});
  const work = useWork<Verification>();
  // A verdict holds only for what it was reached with.
  useLayoutEffect(work.cancel, [conversion, files]);

  function start() {
    if (!conversion) return;
    const { onnx, externalData: onnxExternalData } = conversion;
    const options = { ...model.options, ...settings, ...files, onnx, onnxExternalData };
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
        <div key={role} class="row verify-file">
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
      {result && (
        <>
          <div class={result.matches ? 'notice good' : 'notice bad'} role="status">
            <strong>{result.matches ? 'Match' : 'Mismatch'}</strong>
            <p>{result.summary}</p>
          </div>
          <Errors errors={result.outputs} />
        </>
      )}
    </Card>
  );
}
