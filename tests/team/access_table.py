"""Who may use each page, REST route, websocket and MCP tool: the least role, then what it opens.

`{kind}` stands for an object of that kind in the workspace. Calls that remove something come last.
"""

OPEN = ["/login", "/logout", "/join/{}", "/static/{}", "/health", "^api/"]

REST = """
viewer GET /workspace
administrator POST /workspaces
admin POST /environments
admin GET /members
admin POST /invitations
admin PATCH /members/{member}
administrator POST /members/{member}/password-reset
viewer GET /tokens
viewer POST /tokens
admin GET /audit
admin GET /receivers
admin POST /receivers
admin POST /receivers/{receiver}/test
admin GET /alerts
viewer GET /metrics
viewer GET /clusters
admin POST /clusters
viewer GET /instances
admin POST /instances
viewer GET /clusters/{cluster}
admin PATCH /clusters/{cluster}
admin GET /clusters/{cluster}/settings
operator POST /clusters/{cluster}/retry
viewer GET /clusters/{cluster}/host-keys
admin POST /clusters/{cluster}/host-keys/accept
admin POST /clusters/{cluster}/nodes
admin POST /clusters/{cluster}/nodes/remove
viewer POST /clusters/{cluster}/refresh
viewer GET /clusters/{cluster}/overview
viewer POST /clusters/{cluster}/selftest
viewer GET /clusters/{cluster}/schedulers
admin POST /clusters/{cluster}/discover
viewer GET /clusters/{cluster}/schedule
admin PUT /clusters/{cluster}/schedule
admin DELETE /clusters/{cluster}/schedule
viewer GET /clusters/{cluster}/standard
admin PATCH /clusters/{cluster}/standard
operator PUT /clusters/{cluster}/baseline
viewer GET /clusters/{cluster}/trend
viewer GET /clusters/{cluster}/trend/export
viewer GET /nodes
viewer GET /clusters/{cluster}/nodes
admin PATCH /nodes/{node}
viewer GET /nodes/{node}/inspection
viewer POST /nodes/{node}/selftest
operator POST /clusters/{cluster}/tests
viewer GET /tests
viewer GET /clusters/{cluster}/tests
viewer GET /tests/{test}
operator POST /tests/{test}/cancel
operator POST /tests/import
operator POST /tests/{test}/hardware
viewer GET /tests/{test}/export
viewer GET /tests/compare
viewer GET /tests/compare/export
viewer GET /runs
viewer GET /runs/{test}
viewer GET /runs/{test}/log
operator POST /runs/{test}/cancel
viewer GET /runs/{test}/report
viewer GET /runs/{test}/report.html
operator POST /clusters/{cluster}/diagnoses
viewer GET /diagnoses/{diagnosis}
viewer GET /diagnoses/{diagnosis}/readings
viewer GET /diagnoses/{diagnosis}/hostfile
viewer GET /diagnoses/{diagnosis}/slurm-exclude
operator POST /diagnoses/{diagnosis}/cancel
operator POST /diagnoses/{diagnosis}/retest
operator POST /clusters/{cluster}/acceptances
viewer GET /acceptances/{acceptance}
operator POST /acceptances/{acceptance}/cancel
admin POST /clusters/{cluster}/setups
viewer GET /setups/{setup}
viewer GET /clusters/{cluster}/queues
viewer GET /clusters/{cluster}/cluster-queues/{any}
viewer GET /clusters/{cluster}/namespaces/{any}/local-queues/{any}
viewer GET /clusters/{cluster}/namespaces/{any}/jobs/{any}
viewer POST /queues/explain
operator POST /clusters/{cluster}/bundles
viewer GET /bundles/{bundle}
operator GET /bundles/{bundle}/download
operator POST /clusters/{cluster}/nodes/exclude
operator DELETE /tests/{test}
admin DELETE /receivers/{receiver}
admin DELETE /tokens/{token}
admin DELETE /members/{member}
admin DELETE /clusters/{cluster}
"""

# A page's form fields follow its path.
PAGES = """
viewer GET /
viewer GET /metrics
admin GET /add
admin POST /add/cluster name hosts
admin POST /add/instance name host
viewer GET /settings
administrator POST /settings/workspaces name
admin POST /settings/environments name
admin GET /settings/members
admin POST /settings/members/invite
admin POST /settings/members/{member}/role role
administrator POST /settings/members/{member}/password
viewer GET /settings/tokens
viewer POST /settings/tokens/new name
admin GET /settings/audit
admin GET /settings/alerts
admin POST /settings/receivers name url
admin POST /settings/receivers/{receiver}/test
viewer GET /clusters/{cluster}
admin GET /clusters/{cluster}/settings
admin POST /clusters/{cluster}/change
operator POST /clusters/{cluster}/retry
admin POST /clusters/{cluster}/host-keys
admin POST /clusters/{cluster}/nodes/add hosts
admin POST /clusters/{cluster}/nodes/remove hosts
viewer POST /clusters/{cluster}/refresh
viewer POST /clusters/{cluster}/selftest
admin POST /clusters/{cluster}/discover
admin POST /clusters/{cluster}/schedule cron
admin POST /clusters/{cluster}/schedule/remove
admin POST /clusters/{cluster}/standard
operator POST /clusters/{cluster}/baseline test_id
viewer GET /clusters/{cluster}/trend/export
viewer GET /nodes
viewer GET /nodes/{node}
admin POST /nodes/{node}/change
viewer POST /nodes/{node}/refresh
viewer POST /nodes/{node}/selftest
operator GET /clusters/{cluster}/tests/new
operator POST /clusters/{cluster}/tests
viewer GET /tests/{test}
operator GET /import
operator POST /tests/import log
viewer GET /tests/compare ids
viewer GET /tests/compare/export ids
viewer GET /tests/{test}/export
operator POST /tests/{test}/hardware
viewer GET /runs
viewer GET /runs/{test}
viewer GET /runs/{test}/log
operator POST /runs/{test}/cancel
viewer GET /runs/{test}/report
viewer GET /runs/{test}/report.html
viewer GET /runs/{test}/report.json
operator GET /clusters/{cluster}/diagnoses/new
operator POST /clusters/{cluster}/diagnoses
viewer GET /diagnoses/{diagnosis}
viewer GET /diagnoses/{diagnosis}/hostfile
viewer GET /diagnoses/{diagnosis}/slurm-exclude
operator POST /diagnoses/{diagnosis}/retest
operator GET /clusters/{cluster}/acceptances/new
operator POST /clusters/{cluster}/acceptances
viewer GET /acceptances/{acceptance}
admin GET /clusters/{cluster}/setups/new
admin POST /clusters/{cluster}/setups
viewer GET /setups/{setup}
viewer GET /queues
viewer GET /queues/upload
viewer POST /queues/explain
viewer GET /queues/{cluster}
viewer GET /queues/{cluster}/summary
viewer GET /queues/{cluster}/job namespace job_name
viewer GET /queues/{cluster}/cluster-queues/{any}
viewer GET /queues/{cluster}/local-queues/{any}/{any}
operator POST /clusters/{cluster}/bundles
viewer GET /bundles/{bundle}
operator GET /bundles/{bundle}/download
operator POST /clusters/{cluster}/nodes/exclude hosts
operator POST /tests/{test}/delete
admin POST /settings/receivers/{receiver}/remove
admin POST /settings/tokens/{token}/revoke
admin POST /settings/members/{member}/remove
admin POST /clusters/{cluster}/retire
"""

WEBSOCKETS = """
viewer /ws/runs/{test}
viewer /ws/changes
"""

TOOLS = """
viewer list_clusters
viewer get_cluster id={cluster}
viewer list_instances
viewer get_workspace
viewer refresh_cluster id={cluster}
viewer list_runs
operator run_cluster_nccl_test id={cluster}
viewer get_nccl_test id={test}
viewer list_nccl_tests
operator cancel_nccl_test id={test}
operator import_nccl_log
operator describe_imported_hardware id={test}
viewer compare_nccl_tests
operator set_nccl_baseline id={cluster}
viewer get_nccl_trend id={cluster}
viewer compute_list_nodes
viewer compute_inspect_node node_id={node}
viewer compute_node_selftest node_id={node}
viewer compute_cluster_selftest id={cluster}
viewer compute_cluster_overview id={cluster}
operator find_slow_nodes id={cluster}
viewer get_diagnosis id={diagnosis}
operator cancel_diagnosis id={diagnosis}
operator exclude_and_retest id={diagnosis}
operator run_acceptance id={cluster}
viewer get_acceptance id={acceptance}
operator cancel_acceptance id={acceptance}
viewer get_vendor_report id={test}
viewer get_test_schedule id={cluster}
admin set_test_schedule id={cluster}
admin remove_test_schedule id={cluster}
viewer list_queues cluster={cluster}
viewer get_cluster_queue_status cluster={cluster}
viewer explain_local_queue cluster={cluster}
viewer explain_job_scheduling cluster={cluster}
operator collect_must_gather_ocp_kueue cluster={cluster}
viewer get_kueue_bundle id={bundle}
operator exclude_nodes id={cluster}
"""
