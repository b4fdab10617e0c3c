import { defineConfig } from 'vite';
import { offline } from './offline-plugin.ts';

export default defineConfig({
  // Relative URLs, so that the built page works under any path.
  base: './',
  // The content security policy allows no data: URL.
  build: { assetsInlineLimit: 0 },
  plugins: [offline()],
});
