// The controls that say how an image becomes a tensor.

import { ListField, NumberField, SelectField } from '../fields.tsx';
import type { Kit } from '../kit/kit.ts';
import { presetsFor, type Recipe } from '../presets.ts';
import { imageLayout } from '../tensors.ts';
import type { SettingsProps } from './Settings.tsx';

const MAX_SIDE = 8192;
const FITS = { crop: 'Crop the middle', stretch: 'Stretch', pad: 'Pad with grey' };
const FILTERS = { nearest: 'Nearest', bilinear: 'Bilinear', bicubic: 'Bicubic', lanczos: 'Lanczos' };

const channelsOf = ({ setup }: SettingsProps) => imageLayout(setup.input.dims)?.channels ?? 1;

const changer =
  ({ setup, onEdit }: SettingsProps) =>
  (change: Partial<Recipe>) =>
    onEdit({ recipe: { ...setup.choice.recipe, ...change, title: 'Custom' } });

export function ImageFields({ kit, ...props }: SettingsProps & { kit: Kit }) {
  const { input, choice } = props.setup;
  const presets = presetsFor(channelsOf(props)).map(([, preset]) => preset);
  const recipes = [...(kit.recipe ? [kit.recipe] : []), ...presets, choice.recipe];
  return (
    <>
      {input.type !== 'uint8' && (
        <SelectField
          label="Preset"
          choices={Object.fromEntries(recipes.map(({ title }) => [title, title]))}
          value={choice.recipe.title}
          onChange={(chosen) => props.onEdit({ recipe: recipes.find(({ title }) => title === chosen) })}
        />
      )}
      <SelectField
        label="Fit"
        choices={FITS}
        value={choice.recipe.fit}
        onChange={(fit) => changer(props)({ fit, ...(fit !== 'crop' && { cropShare: 1, resizeTo: undefined }) })}
      />
    </>
  );
}

export function ImageDetails(props: SettingsProps) {
  const { input, choice } = props.setup;
  const { fit, resizeTo, filter, order = 'rgb', mean, deviation } = choice.recipe;
  const channels = channelsOf(props);
  const change = changer(props);
  return (
    <details class="try-details">
      <summary>Crop, filter and colours</summary>
      <div class="row try-fields">
        {fit !== 'pad' && (
          <NumberField
            label="Side before the crop"
            min={1}
            max={MAX_SIDE}
            placeholder="Auto"
            value={resizeTo}
            onChange={(resizeTo) => change({ resizeTo })}
          />
        )}
        <SelectField label="Filter" choices={FILTERS} value={filter} onChange={(filter) => change({ filter })} />
        {channels === 3 && (
          <SelectField
            label="Channels"
            choices={{ rgb: 'RGB', bgr: 'BGR' }}
            value={order}
            onChange={(order) => change({ order })}
          />
        )}
        {input.type !== 'uint8' && (
          <>
            <ListField label="Mean" count={channels} value={mean} onChange={(mean) => change({ mean })} />
            <ListField
              label="Deviation"
              count={channels}
              isPositive
              value={deviation}
              onChange={(deviation) => change({ deviation })}
            />
            <p class="try-note">A byte becomes (byte / 255 − mean) / deviation.</p>
          </>
        )}
      </div>
    </details>
  );
}
