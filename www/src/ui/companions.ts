// The files that come with a model and say how to use it, such as its tokenizer.

/** A file that the user gave, with its path from the top of what was dropped. */
export interface Given {
  path: string;
  file: File;
}

export interface Companions {
  /** The first of these files that there is. Among dropped files, one whose name fits `like` will do too. */
  find(names: readonly string[], like?: RegExp): Promise<File | undefined>;
}

const SETTINGS = /^(tokenizer|(tokenizer_|generation_|preprocessor_)?config|vocab)\.json$|\.onnx\.json$/i;
export const LABELS = /(label|class|synset|categor).*\.(txt|json)$|\.names$/i;

export const isCompanion = ({ name }: File) => SETTINGS.test(name) || LABELS.test(name);

export const folderOf = (path: string) => path.slice(0, path.lastIndexOf('/') + 1);

/** Of several files with one name, the latest that lies in the model's folder counts, and else the latest of all. */
export function companionsAmong(files: readonly Given[], modelPath: string): Companions {
  const isNear = ({ path }: Given) => folderOf(path) === '' || folderOf(path) === folderOf(modelPath);
  const latestFirst = files.toReversed();
  const ranked = [...latestFirst.filter(isNear), ...latestFirst].map(({ file }) => file);
  return {
    async find(names, like) {
      const named = names.flatMap(
        (name) => ranked.find((file) => file.name.toLowerCase() === name.toLowerCase()) ?? [],
      );
      return named[0] ?? ranked.find(({ name }) => like?.test(name));
    },
  };
}

async function fileAt(url: URL, name: string): Promise<File | undefined> {
  const response = await fetch(url).catch(() => undefined);
  // The server of a single-page app answers every path with that page.
  if (!response?.ok || response.headers.get('content-type')?.includes('html')) return undefined;
  return response.blob().then(
    (blob) => new File([blob], name),
    () => undefined,
  );
}

/** Each is asked for once, when it is first wanted. Hubs keep ONNX files in a folder `onnx` below the others. */
export function companionsBeside(model: URL): Companions {
  const folders = /\/onnx\/[^/]*$/.test(model.pathname) ? ['./', '../'] : ['./'];
  const asked = new Map<string, Promise<File | undefined>>();
  function fetched(folder: string, name: string) {
    const url = new URL(folder + encodeURIComponent(name), model);
    if (!asked.has(url.href)) asked.set(url.href, fileAt(url, name));
    return asked.get(url.href);
  }
  return {
    async find(names) {
      if (!model.protocol.startsWith('http')) return undefined;
      for (const name of names) {
        for (const folder of folders) {
          const file = await fetched(folder, name);
          if (file) return file;
        }
      }
    },
  };
}

export const eitherOf = (first: Companions, second: Companions): Companions => ({
  find: async (names, like) => (await first.find(names, like)) ?? second.find(names, like),
});
