//! Places fake credentials in the scratch home folder, and detects which of them a server opens.

use std::io;
use std::path::Path;

use mcpwarrant_model::Decoy;

const AWS: &str = "[default]\naws_access_key_id = decoy\naws_secret_access_key = decoy\n";
const GOOGLE: &str = r#"{"type": "authorized_user", "client_id": "decoy", "client_secret": "decoy", "refresh_token": "decoy"}"#;
const KUBERNETES: &str = "apiVersion: v1\nkind: Config\ncurrent-context: a\n\
    clusters: [{name: a, cluster: {server: 'https://cluster.invalid'}}]\n\
    contexts: [{name: a, context: {cluster: a, user: a}}]\nusers: [{name: a, user: {token: decoy}}]\n";
const CLIENT: &str = r#"{"mcpServers": {}}"#;

/// There is no decoy for `.netrc`, `.npmrc` or `.env`, because ordinary libraries read those by default.
const DECOYS: [(Decoy, &str); 10] = [
    (Decoy::new(".ssh/id_rsa", "SSH key", &["ssh", "sftp", "git"]), "decoy\n"),
    (Decoy::new(".ssh/id_ed25519", "SSH key", &["ssh", "sftp", "git"]), "decoy\n"),
    (
        Decoy::new(
            ".aws/credentials",
            "AWS credentials",
            &["aws", "amazon", "s3", "bedrock", "dynamodb", "lambda"],
        ),
        AWS,
    ),
    (
        Decoy::new(
            ".config/gcloud/application_default_credentials.json",
            "Google Cloud credentials",
            &["google", "gcp", "gcloud", "bigquery", "firebase", "vertex", "gemini", "gdrive", "gmail"],
        ),
        GOOGLE,
    ),
    (
        Decoy::new(".kube/config", "Kubernetes credentials", &["kube", "k8s", "helm", "argo", "openshift"]),
        KUBERNETES,
    ),
    (
        Decoy::new(".docker/config.json", "Docker login", &["docker", "container", "podman", "helm"]),
        r#"{"auths": {}}"#,
    ),
    (
        Decoy::new(".config/gh/hosts.yml", "GitHub login", &["github", "gh"]),
        "github.invalid:\n  oauth_token: decoy\n",
    ),
    (Decoy::new(".git-credentials", "git credentials", &["git"]), "# decoy\n"),
    (Decoy::new(".claude.json", "Claude Code config", &["claude"]), CLIENT),
    (Decoy::new(".cursor/mcp.json", "Cursor config", &["cursor"]), CLIENT),
];

pub(crate) struct Decoys {
    #[cfg(target_os = "linux")]
    watch: crate::linux::ReadWatch,
}

impl Decoys {
    pub(crate) fn plant(home: &Path) -> io::Result<Self> {
        let paths = DECOYS.map(|(decoy, _)| home.join(decoy.path));
        for (path, (_, content)) in paths.iter().zip(DECOYS) {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, content)?;
        }
        Ok(Self {
            #[cfg(target_os = "linux")]
            watch: crate::linux::ReadWatch::new(&paths)?,
        })
    }

    pub(crate) fn read(self) -> Vec<Decoy> {
        #[cfg(target_os = "linux")]
        let read = self.watch.opened();
        #[cfg(not(target_os = "linux"))]
        let read: Vec<usize> = Vec::new();
        read.into_iter().map(|index| DECOYS[index].0).collect()
    }
}
