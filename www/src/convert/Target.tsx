import { useState } from 'preact/hooks';
import { Card } from '../ui/Card.tsx';
import type { OpenModel } from '../ui/model.ts';
import { Segmented } from '../ui/Segmented.tsx';
import { withFixedSizes } from './arguments.ts';
import { MoreOptions } from './MoreOptions.tsx';
import { type Settings, withWeights } from './settings.ts';
import type { InputForm } from './useInputForm.ts';

const CHOICES = { onnxruntime: 'onnxruntime', opencv: 'OpenCV', openvino: 'OpenVINO', npu: 'An NPU' };
type Name = keyof typeof CHOICES;

type Preset = Pick<Settings, 'opset' | 'assumeFinite' | 'precision' | 'exclude'>;
const PLAIN: Preset = { opset: 18, assumeFinite: undefined, precision: undefined, exclude: undefined };

/** docs/runtimes.md gives the reasons. */
const TARGETS: Record<Name, { preset: Preset; note: string; needsFixedSizes?: string }> = {
  onnxruntime: {
    preset: PLAIN,
    note: "The file keeps PyTorch's results, on NaN too. It also runs in lowtorch and tract.",
  },
  opencv: {
    preset: { ...PLAIN, assumeFinite: true, precision: 'float32' },
    note: 'Plain operators in float32. OpenCV 4 lacks some that text models need, and OpenCV 5 has them.',
    needsFixedSizes: 'OpenCV 4 needs fixed sizes.',
  },
  openvino: {
    preset: { ...PLAIN, precision: 'float32' },
    note: 'Arithmetic in float32. OpenVINO may lower that by itself, unless its precision hint is f32.',
  },
  npu: {
    preset: { opset: 17, assumeFinite: true, precision: 'float32', exclude: ['float64'] },
    note: "Plain operators at opset 17, without float64. Add below whatever else your toolchain's manual does not list.",
    needsFixedSizes: 'The toolchains of NPUs need fixed sizes.',
  },
};

const settingsFor = (name: Name, settings: Settings) =>
  withWeights({ ...settings, ...TARGETS[name].preset }, settings.weights);

interface Props {
  model: OpenModel;
  form: InputForm;
  settings: Settings;
  onChange(settings: Settings): void;
}

/** One question that sets the options which depend on the runtime. */
export function Target({ model: { info }, form, settings, onChange }: Props) {
  const [name, setName] = useState<Name>('onnxruntime');
  const { note, needsFixedSizes } = TARGETS[name];
  const preset = settingsFor(name, settings);
  const isChanged = (Object.keys(PLAIN) as (keyof Preset)[]).some(
    (key) => String(preset[key]) !== String(settings[key]),
  );
  function choose(chosen: Name) {
    setName(chosen);
    onChange(settingsFor(chosen, settings));
  }
  return (
    <Card
      title="Where will it run?"
      aside={<Segmented label="Runtime" choices={CHOICES} value={name} onChange={choose} />}
    >
      <p class="muted">
        {isChanged ? 'You have changed the settings that suit this runtime. Choose it again to get them back.' : note}
      </p>
      {needsFixedSizes && info.dynamicSizes.length > 0 && (
        <div class="notice warn pointer">
          <span>{needsFixedSizes} Type yours under Input sizes, or take the example's.</span>
          <button type="button" onClick={() => form.apply(withFixedSizes(form.rows, info))}>
            Fix the sizes
          </button>
        </div>
      )}
      <MoreOptions settings={settings} onChange={onChange} />
    </Card>
  );
}
