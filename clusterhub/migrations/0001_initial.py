import clusterhub.models.fields
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('test', 'Test'), ('diagnosis', 'Diagnosis'), ('acceptance', 'Acceptance'), ('setup', 'Setup'), ('bundle', 'Bundle')], max_length=16)),
                ('name', models.CharField(blank=True, max_length=200)),
                ('requested_by', models.TextField()),
                ('options', models.JSONField(default=dict)),
                ('hosts', models.JSONField(default=list)),
                ('hourly_rate', models.FloatField(null=True)),
                ('full', models.BooleanField(default=False)),
                ('forced', models.BooleanField(default=False)),
                ('imported', models.BooleanField(default=False)),
                ('exclusive', models.BooleanField(default=True)),
                ('worker_id', models.CharField(blank=True, max_length=32)),
                ('cancel_requested', models.BooleanField(default=False)),
                ('interrupted', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('running', 'Running'), ('passed', 'Passed'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='running', max_length=16)),
                ('phase', models.TextField(default='queued')),
                ('progress', models.FloatField(default=0)),
                ('summary', models.TextField(blank=True)),
                ('command', models.TextField(blank=True)),
                ('result', models.JSONField(null=True)),
                ('peak_busbw_gb_s', models.FloatField(null=True)),
                ('rating', models.CharField(blank=True, max_length=16)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('started_at', models.DateTimeField(null=True)),
                ('finished_at', models.DateTimeField(null=True)),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='children', to='clusterhub.run')),
            ],
        ),
        migrations.CreateModel(
            name='Chore',
            fields=[
                ('name', models.CharField(max_length=200, primary_key=True, serialize=False)),
                ('due_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Cluster',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64)),
                ('standalone', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('location', models.CharField(blank=True, max_length=100)),
                ('hourly_rate_per_node', models.FloatField(null=True)),
                ('status', models.CharField(choices=[('provisioning', 'Provisioning'), ('installing', 'Installing'), ('ready', 'Ready'), ('degraded', 'Degraded'), ('terminating', 'Terminating'), ('terminated', 'Terminated'), ('failed', 'Failed')], default='provisioning', max_length=16)),
                ('status_reason', models.TextField(blank=True)),
                ('provision_deadline', models.DateTimeField(null=True)),
                ('declared_gpu_type', models.CharField(blank=True, max_length=100)),
                ('declared_gpus_per_node', models.PositiveSmallIntegerField(null=True)),
                ('declared_interconnect', models.CharField(blank=True, max_length=100)),
                ('discovered_gpu_type', models.TextField(blank=True)),
                ('discovered_gpus_per_node', models.PositiveSmallIntegerField(null=True)),
                ('discovered_interconnect', models.TextField(blank=True)),
                ('ssh_user', models.CharField(blank=True, max_length=64)),
                ('ssh_port', models.PositiveIntegerField(null=True)),
                ('ssh_private_key', clusterhub.models.fields.EncryptedTextField(blank=True)),
                ('jump_host', models.CharField(blank=True, max_length=330)),
                ('trust_host_keys', models.BooleanField(default=False)),
                ('hub_account', models.BooleanField(default=False)),
                ('engine', models.CharField(default='auto', max_length=16)),
                ('nccl_tests_dir', models.TextField(blank=True)),
                ('python', models.TextField(blank=True)),
                ('env', models.JSONField(default=dict)),
                ('peer_interface', models.CharField(blank=True, max_length=32)),
                ('stack', models.CharField(default='none', max_length=16)),
                ('kubeconfig', clusterhub.models.fields.EncryptedTextField(blank=True)),
                ('must_gather_image', models.TextField(blank=True)),
                ('scheduler_settings', models.JSONField(default=dict)),
                ('discovery_error', models.TextField(blank=True)),
                ('contracted_busbw_gb_s', models.FloatField(null=True)),
                ('margin_percent', models.FloatField(default=15)),
            ],
        ),
        migrations.CreateModel(
            name='Environment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64)),
                ('simulated', models.BooleanField(default=False)),
                ('hidden', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='LoginAttempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('username', models.CharField(max_length=150)),
                ('address', models.CharField(max_length=64)),
                ('at', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name='Node',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('host', models.CharField(max_length=330)),
                ('host_key', models.TextField(blank=True)),
                ('offered_host_key', models.TextField(blank=True)),
                ('dial', models.CharField(blank=True, max_length=330)),
                ('scheduler_name', models.CharField(blank=True, max_length=253)),
                ('peer_address', models.CharField(blank=True, max_length=253)),
                ('peer_interface', models.CharField(blank=True, max_length=32)),
                ('discovered', models.BooleanField(default=False)),
                ('excluded', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('pending', 'Pending'), ('untrusted', 'Untrusted'), ('up', 'Up'), ('faulty', 'Faulty'), ('down', 'Down')], default='pending', max_length=16)),
                ('status_reason', models.TextField(blank=True)),
                ('checked_at', models.DateTimeField(null=True)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Receiver',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64)),
                ('service', models.CharField(max_length=64)),
                ('url', clusterhub.models.fields.EncryptedTextField()),
            ],
        ),
        migrations.CreateModel(
            name='Worker',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False)),
                ('seen_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Workspace',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64, unique=True)),
                ('public_key', models.TextField()),
                ('private_key', clusterhub.models.fields.EncryptedTextField()),
            ],
        ),
        migrations.CreateModel(
            name='Bundle',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='bundle', serialize=False, to='clusterhub.run')),
                ('path', models.TextField()),
                ('needs_clean_up', models.BooleanField(default=False)),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='cluster',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='clusterhub.cluster'),
        ),
        migrations.AddField(
            model_name='cluster',
            name='baseline',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='clusterhub.run'),
        ),
        migrations.CreateModel(
            name='AlertState',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('watch', models.JSONField(default=dict)),
                ('cluster', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='clusterhub.cluster')),
            ],
        ),
        migrations.AddField(
            model_name='run',
            name='environment',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='clusterhub.environment'),
        ),
        migrations.AddField(
            model_name='cluster',
            name='environment',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='clusters', to='clusterhub.environment'),
        ),
        migrations.CreateModel(
            name='Firing',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('due_at', models.DateTimeField()),
                ('skipped_because', models.TextField(blank=True)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='firings', to='clusterhub.cluster')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='clusterhub.run')),
            ],
        ),
        migrations.CreateModel(
            name='Gateway',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('host', models.CharField(max_length=330)),
                ('host_key', models.TextField(blank=True)),
                ('offered_host_key', models.TextField(blank=True)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gateways', to='clusterhub.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Reading',
            fields=[
                ('node', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='reading', serialize=False, to='clusterhub.node')),
                ('tried_at', models.DateTimeField(null=True)),
                ('observed_at', models.DateTimeField(null=True)),
                ('due_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('leased_until', models.DateTimeField(null=True)),
                ('error', models.JSONField(null=True)),
                ('gpu_states', models.TextField(blank=True)),
                ('available_gpus', models.PositiveSmallIntegerField(default=0)),
                ('gpu_type', models.TextField(blank=True)),
                ('interconnect', models.TextField(blank=True)),
                ('most_gpus', models.PositiveSmallIntegerField(null=True)),
                ('facts', models.JSONField(default=dict)),
                ('known_gpus', models.JSONField(default=dict)),
                ('views', models.TextField(default='[]')),
                ('outline', models.TextField(default='{}')),
                ('inspection', models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name='node',
            name='cluster',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='nodes', to='clusterhub.cluster'),
        ),
        migrations.CreateModel(
            name='GpuChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField()),
                ('bus_id', models.CharField(max_length=20)),
                ('old_uuid', models.TextField(blank=True)),
                ('old_serial', models.TextField(blank=True)),
                ('new_uuid', models.TextField()),
                ('new_serial', models.TextField(blank=True)),
                ('node', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gpu_changes', to='clusterhub.node')),
            ],
        ),
        migrations.CreateModel(
            name='Alert',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('title', models.TextField()),
                ('body', models.TextField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('next_attempt_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now, null=True)),
                ('delivered_at', models.DateTimeField(null=True)),
                ('receiver', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='alerts', to='clusterhub.receiver')),
            ],
        ),
        migrations.CreateModel(
            name='RunEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('seq', models.PositiveIntegerField()),
                ('kind', models.CharField(max_length=32)),
                ('data', models.JSONField()),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='clusterhub.run')),
            ],
        ),
        migrations.CreateModel(
            name='Schedule',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('cron', models.CharField(max_length=200)),
                ('time_zone', models.CharField(max_length=64)),
                ('next_at', models.DateTimeField()),
                ('cluster', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='schedule', to='clusterhub.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64)),
                ('role', models.CharField(choices=[('viewer', 'Viewer'), ('operator', 'Operator'), ('admin', 'Admin')], max_length=16)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('expires_at', models.DateTimeField(null=True)),
                ('last_used_at', models.DateTimeField(null=True)),
                ('revoked_at', models.DateTimeField(null=True)),
                ('environment', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to='clusterhub.environment')),
                ('made_with', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='clusterhub.token')),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.AddField(
            model_name='receiver',
            name='workspace',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='receivers', to='clusterhub.workspace'),
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(choices=[('viewer', 'Viewer'), ('operator', 'Operator'), ('admin', 'Admin')], max_length=16)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='members', to='clusterhub.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('role', models.CharField(blank=True, choices=[('viewer', 'Viewer'), ('operator', 'Operator'), ('admin', 'Admin')], max_length=16)),
                ('expires_at', models.DateTimeField()),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='invitations', to='clusterhub.workspace')),
            ],
        ),
        migrations.AddField(
            model_name='environment',
            name='workspace',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='environments', to='clusterhub.workspace'),
        ),
        migrations.CreateModel(
            name='AuditEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('actor', models.TextField()),
                ('action', models.CharField(max_length=64)),
                ('subject', models.TextField()),
                ('detail', models.TextField(blank=True)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='clusterhub.workspace')),
            ],
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['cluster', 'kind', '-id'], name='runs_of_cluster'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['environment', 'kind', '-id'], name='runs_of_environment'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['status'], name='runs_by_status'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(condition=models.Q(('exclusive', True), ('status', 'running')), fields=('cluster',), name='one_active_run'),
        ),
        migrations.AddConstraint(
            model_name='cluster',
            constraint=models.UniqueConstraint(condition=models.Q(('status', 'terminated'), _negated=True), fields=('environment', 'name'), name='one_cluster_per_name'),
        ),
        migrations.AddConstraint(
            model_name='gateway',
            constraint=models.UniqueConstraint(fields=('cluster', 'host'), name='one_gateway_per_host'),
        ),
        migrations.AddConstraint(
            model_name='node',
            constraint=models.UniqueConstraint(fields=('cluster', 'host'), name='one_node_per_host'),
        ),
        migrations.AddConstraint(
            model_name='runevent',
            constraint=models.UniqueConstraint(fields=('run', 'seq'), name='one_event_per_number'),
        ),
        migrations.AddConstraint(
            model_name='member',
            constraint=models.UniqueConstraint(fields=('workspace', 'user'), name='one_role_per_member'),
        ),
        migrations.AddConstraint(
            model_name='environment',
            constraint=models.UniqueConstraint(fields=('workspace', 'name'), name='one_environment_per_name'),
        ),
        migrations.AddIndex(
            model_name='auditentry',
            index=models.Index(fields=['workspace', '-id'], name='audit_newest_first'),
        ),
    ]
