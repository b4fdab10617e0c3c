import type { Conversion } from 'lowtorch';
import { formatBytes } from '../ui/format.ts';
import { save } from '../ui/save.ts';
import type { outputNames } from './settings.ts';

export function Downloads({ conversion, names }: { conversion: Conversion; names: ReturnType<typeof outputNames> }) {
  const { onnx, externalData, report } = conversion;
  return (
    <div class="row">
      <button type="button" class="primary download" onClick={() => save(onnx, names.onnx)}>
        Download ONNX{' '}
        <small>
          opset {report.opset}, {formatBytes(onnx.size)}
        </small>
      </button>
      {externalData && (
        <button type="button" class="primary download" onClick={() => save(externalData, names.externalData)}>
          Download its weights <small>{formatBytes(externalData.size)}</small>
        </button>
      )}
    </div>
  );
}
