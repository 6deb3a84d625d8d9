# From the repository's root: docker build -f deploy/Dockerfile -t fillgate:2.0.0 .
FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/fillgate \
    && /opt/fillgate/bin/pip install --no-cache-dir -c constraints.txt ".[web,ccxt,registry]"

FROM python:3.11-slim
COPY --from=build /opt/fillgate /opt/fillgate
RUN useradd --uid 10001 --no-create-home fillgate \
    && install -d -o fillgate /var/lib/fillgate
ENV PATH=/opt/fillgate/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    FILLGATE_STATE_DIR=/var/lib/fillgate
# Kubernetes can check runAsNonRoot only for a numeric user.
USER 10001
EXPOSE 8080
ENTRYPOINT ["fillgate"]
CMD ["run"]
