import { type Conversion, convert, inspect, type ModelInfo } from 'lowtorch';
import { useEffect, useState } from 'preact/hooks';
import { formatBytes, formatCount } from './format.ts';
import { Runner } from './Runner.tsx';
import { Failure, ProgressBar } from './Status.tsx';
import { Operators, Values } from './Tables.tsx';
import { useWork } from './work.ts';

function Download({ blob, name, label }: { blob: Blob; name: string; label: string }) {
  const save = () => {
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement('a'), { href, download: name }).click();
    // Some browsers start the download after the click has returned.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return (
    <button type="button" class="primary" onClick={save}>
      Download {label} <small>{formatBytes(blob.size)}</small>
    </button>
  );
}

function facts(file: File, info?: ModelInfo, conversion?: Conversion): string {
  const sizes = info?.weights.map(({ dims }) => dims.reduce<number>((size, dim) => size * Number(dim), 1));
  return [
    formatBytes(file.size),
    info?.producer,
    sizes && `${formatCount(sizes.reduce((sum, size) => sum + size, 0))} parameters`,
    conversion && `converted to opset ${conversion.report.opset}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

export function ModelView({ file, onCancel }: { file: File; onCancel(): void }) {
  const [info, setInfo] = useState<ModelInfo>();
  const [{ result: conversion, error, progress }, start] = useWork<Conversion>();
  const onnxName = `${file.name.replace(/(?<=.)\.[^.]*$/, '')}.onnx`;
  const weightsName = `${onnxName}.data`;

  useEffect(() => {
    start(async (controls) => {
      // Inspected first, so that a model that does not convert is still shown.
      setInfo(await inspect(file, controls));
      return convert(file, { ...controls, externalDataName: weightsName });
    });
  }, [file]);

  const busy = !conversion && !error;
  const signature = conversion?.report ?? info;
  return (
    <>
      <section class="card" aria-label="Model">
        <div class="title-row">
          <div>
            <h1>{file.name}</h1>
            <p class="muted">{facts(file, info, conversion)}</p>
          </div>
          {busy && (
            <button type="button" onClick={onCancel}>
              Cancel
            </button>
          )}
          {conversion && <Download blob={conversion.onnx} name={onnxName} label="ONNX" />}
          {conversion?.externalData && <Download blob={conversion.externalData} name={weightsName} label="weights" />}
        </div>
        {busy && <ProgressBar progress={progress} idle="Starting" />}
        {error && <Failure title="This file did not convert" error={error} />}
        {conversion?.report.warnings.map((warning) => (
          <p key={warning} class="warning">
            {warning}
          </p>
        ))}
      </section>
      {signature && (
        <div class="columns">
          <Values title="Inputs" values={signature.inputs} />
          <Values title="Outputs" values={signature.outputs} />
        </div>
      )}
      {conversion && <Runner file={file} />}
      <div class="columns">
        {info && <Operators title="Operators in the file" operators={info.operators} />}
        {conversion && <Operators title="Operators after conversion" operators={conversion.report.operators} />}
      </div>
    </>
  );
}
