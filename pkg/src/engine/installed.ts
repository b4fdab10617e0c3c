/** The development server of Vite before 8 moves a package's scripts into a cache, without the files beside them. */
export function installed(file: URL): URL {
  return new URL(file.href.replace('/node_modules/.vite/deps/', '/node_modules/lowtorch/pkg/dist/'));
}
