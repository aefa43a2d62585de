//! Lists the sites whose visitors no stranger can watch.
//!
//! Each is run by one organisation, and shows its requests to nobody else. So a request for a page there tells a stranger
//! nothing, whoever named the page. A service that gives each customer a subdomain or a log does not belong here.

const SITES: &str = "
    github.com api.github.com gist.github.com raw.githubusercontent.com docs.github.com cli.github.com docs.gitlab.com git-scm.com
    example.com example.org stackoverflow.com serverfault.com superuser.com en.wikipedia.org arxiv.org
    developer.mozilla.org w3.org html.spec.whatwg.org url.spec.whatwg.org fetch.spec.whatwg.org tc39.es web.dev caniuse.com
    rfc-editor.org datatracker.ietf.org json-schema.org spec.openapis.org semver.org owasp.org cheatsheetseries.owasp.org
    modelcontextprotocol.io man7.org gnu.org kernel.org docs.kernel.org en.cppreference.com cmake.org
    npmjs.com registry.npmjs.org docs.npmjs.com nodejs.org typescriptlang.org deno.com docs.deno.com bun.sh pnpm.io yarnpkg.com
    react.dev vuejs.org angular.dev svelte.dev nextjs.org expressjs.com tailwindcss.com vite.dev vitest.dev jestjs.io
    eslint.org prettier.io playwright.dev webpack.js.org
    pypi.org python.org docs.python.org peps.python.org packaging.python.org pip.pypa.io docs.pytest.org docs.astral.sh
    docs.djangoproject.com flask.palletsprojects.com fastapi.tiangolo.com docs.pydantic.dev docs.sqlalchemy.org
    numpy.org pandas.pydata.org scikit-learn.org pytorch.org
    crates.io docs.rs rust-lang.org doc.rust-lang.org go.dev pkg.go.dev rubygems.org ruby-lang.org guides.rubyonrails.org
    php.net packagist.org laravel.com docs.oracle.com central.sonatype.com docs.spring.io docs.gradle.org kotlinlang.org
    nuget.org learn.microsoft.com developer.apple.com swift.org developer.android.com dart.dev docs.flutter.dev
    postgresql.org dev.mysql.com sqlite.org redis.io nginx.org docs.docker.com kubernetes.io helm.sh developer.hashicorp.com
    docs.aws.amazon.com cloud.google.com developers.cloudflare.com docs.stripe.com
";

pub(super) fn is_public(site: &str) -> bool {
    SITES.split_ascii_whitespace().any(|known| known == site)
}
